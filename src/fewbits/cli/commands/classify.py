"""`fewbits classify`."""

from typing import Annotated

import typer

from fewbits.cli import collections, results
from fewbits.cli.inputs import InputOptions, note_look_alikes
from fewbits.cli.output import JsonOption


@collections.takes_queries
def classify(
    collection: collections.CollectionArgument,
    queries: collections.QueriesArgument = None,
    text: collections.TextOption = None,
    reject: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Answer 'unknown' when unsure, for about this share of known items."
        ),
    ] = None,
    output: results.OutputOption = None,
    overwrite: results.OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Give each query a label. If the queries have labels, report the accuracy too.

    \b
    Examples:
      fewbits classify tickets.fewbits --text "my card is lost"
      fewbits classify tickets.fewbits inbox.csv --reject 0.05 -o answers.csv
    """
    results.check_output(output, [collection, inputs.labels, *(queries or ())], overwrite)
    records: list[results.Record] = []
    with collections.open_collection(collection) as store:
        for batch in collections.read_queries(store, queries, text, inputs):
            records += results.answer_records(batch, store.classify(batch.inputs, reject=reject))
        if expected := [label for record in records for label in record["expected"]]:
            note_look_alikes([*store.info().labels, *expected])
    results.show_answers(records, output, overwrite, as_json)
