"""`fewbits search`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from fewbits.cli import collections
from fewbits.cli.inputs import InputOptions
from fewbits.cli.output import JsonOption, print_json, print_note, print_table

_HEADINGS = ("query", "rank", "id", "distance", "labels")


@collections.takes_queries
def search(
    collection: collections.CollectionArgument,
    queries: collections.QueriesArgument = None,
    text: collections.TextOption = None,
    k: Annotated[int, typer.Option("-k", "--k", metavar="N", min=1, help="How many hits a query gets.")] = 10,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Find only items with this label. Repeatable.")
    ] = None,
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
    output: collections.OutputOption = None,
    overwrite: collections.OverwriteOption = False,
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
    results: list[dict[str, Any]] = []
    with collections.open_collection(collection) as store:
        collections.check_output(store, output, queries, overwrite)
        if label and (unknown := set(label).difference(store.info().labels)):
            print_note(f"No item has the label {min(unknown)!r}; `fewbits info` lists the labels.")
        batches = collections.read_queries(store, queries, text, inputs)
        if sheet:
            from fewbits.collection.contact_sheet import check_contact_sheet, write_contact_sheet
            from fewbits.io.items import concatenate

            batches = iter([every := concatenate(list(batches))])
            check_contact_sheet(store, sheet, len(every) * (1 + min(k, len(store))), overwrite)
        for batch in batches:
            hits = store.search(
                batch.inputs, k, labels=label or None, rank=cast(Any, rank), shortlist=shortlist
            )
            for query, *columns in zip(
                batch.ids, hits.ids, hits.distances.tolist(), hits.labels, strict=True
            ):
                found = [
                    {"id": id_, "distance": distance, "labels": labels}
                    for id_, distance, labels in zip(*columns, strict=True)
                ]
                results.append({"query": query, "hits": found})
            if sheet:
                write_contact_sheet(store, batch.inputs, hits, sheet, overwrite=overwrite)
                print_note(f"Wrote {sheet}.")
    rows = (
        (result["query"], place, hit["id"], hit["distance"], "|".join(hit["labels"]))
        for result in results
        for place, hit in enumerate(result["hits"], 1)
    )
    if output:
        collections.write_output(output, _HEADINGS, rows, overwrite)
    if as_json:
        print_json({"results": results})
    elif not output:
        print_table(_HEADINGS, rows)
