"""`fewbits search`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from fewbits.cli import collections, results
from fewbits.cli.inputs import InputOptions
from fewbits.cli.output import JsonOption, print_note


@collections.takes_queries
def search(
    collection: collections.CollectionArgument,
    queries: collections.QueriesArgument = None,
    text: collections.TextOption = None,
    k: results.HitsOption = 10,
    label: results.FilterOption = None,
    rank: Annotated[
        str | None,
        typer.Option(
            metavar="cosine|learned", help="Nearest vectors (the default), or items of the same kind."
        ),
    ] = None,
    shortlist: Annotated[
        int | None, typer.Option(metavar="N", help="How many candidates are re-ranked by cosine.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a contact sheet of the images (.png or .html).")
    ] = None,
    output: results.OutputOption = None,
    overwrite: results.OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Find the items nearest to each query.

    \b
    Examples:
      fewbits search shop.fewbits queries.npy -k 5 --label shoes
      fewbits search tickets.fewbits --text "my card is lost"
      fewbits search pets.fewbits photo.jpg --sheet hits.png
    """
    results.check_output(output, [collection, inputs.labels, *(queries or ())], overwrite)
    records: list[results.Record] = []
    with collections.open_collection(collection) as store:
        labels = collections.stored_labels(store, label) if label else None
        batches = collections.read_queries(store, queries, text, inputs)
        if sheet:
            from fewbits.collection.contact_sheet import check_contact_sheet, write_contact_sheet
            from fewbits.io.items import concatenate

            batches = iter([every := concatenate(list(batches))])
            check_contact_sheet(store, sheet, len(every) * (1 + min(k, len(store))), overwrite)
        for batch in batches:
            hits = store.search(batch.inputs, k, labels=labels, rank=cast(Any, rank), shortlist=shortlist)
            records += results.hit_records(batch, hits)
            if sheet:
                write_contact_sheet(store, batch.inputs, hits, sheet, overwrite=overwrite)
                print_note(f"Wrote {sheet}.")
    results.show_hits(records, output, overwrite, as_json)
