"""`fewbits classify`."""

from typing import Annotated, Any

import typer

from fewbits.cli import collections
from fewbits.cli.inputs import InputOptions, note_look_alikes
from fewbits.cli.output import JsonOption, print_json, print_table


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
    output: collections.OutputOption = None,
    overwrite: collections.OverwriteOption = False,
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
    from fewbits.io.values import as_tuple

    results: list[dict[str, Any]] = []
    with collections.open_collection(collection) as store:
        collections.check_output(store, output, queries, overwrite)
        for batch in collections.read_queries(store, queries, text, inputs):
            answers = store.classify(batch.inputs, reject=reject)
            columns = (
                batch.ids,
                answers.labels,
                answers.scores.tolist(),
                batch.labels or [None] * len(batch),
            )
            results += (
                {"query": query, "label": label, "score": score, "expected": as_tuple(expected)}
                for query, label, score, expected in zip(*columns, strict=True)
            )
        if expected_labels := [label for result in results for label in result["expected"]]:
            note_look_alikes([*store.info().labels, *expected_labels])
    verdicts = [result["label"] in result["expected"] for result in results if result["expected"]]
    accuracy = sum(verdicts) / len(verdicts) if verdicts else None
    headings = ("query", "label", "score", "expected")[: 4 if verdicts else 3]
    unknown = "" if output else "(unknown)"
    rows = (
        (each["query"], each["label"] or unknown, each["score"], "|".join(each["expected"]))[: len(headings)]
        for each in results
    )
    if output:
        collections.write_output(output, headings, rows, overwrite)
    if as_json:
        print_json({"results": results, "accuracy": accuracy})
        return
    if not output:
        print_table(headings, rows)
    if verdicts:
        print(f"Accuracy: {accuracy:.3f} ({sum(verdicts):,} of {len(verdicts):,})")
