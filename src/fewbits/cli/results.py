"""Printing hits and answers, from a collection or from shards."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.output import print_json, print_note, print_table

if TYPE_CHECKING:
    from fewbits.io import Items

Record = dict[str, Any]


def as_read(labels: list[str] | None) -> list[str]:
    """Labels in the form that those from files get. Python stores them as they are given."""
    from fewbits.io.values import composed

    return [composed(label.strip()) for label in labels or ()]


HitsOption = Annotated[int, typer.Option("-k", "--k", metavar="N", min=1, help="How many hits a query gets.")]
FilterOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", callback=as_read, help="Find only items with this label. Repeatable."),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE.csv", help="Write the table to a CSV file.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace a file that is already there.")]


def check_output(
    path: Path | None, inputs: Iterable[Path | None], overwrite: bool, suffix: str = ".csv"
) -> None:
    """Refuse a file that cannot be written, before the work is done."""
    if path is None:
        return
    if path.suffix.lower() != suffix:
        raise ValueError(f"the name {path} must end in {suffix}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists; pass --overwrite to replace it")
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(
            f"{path} holds the items, the queries or their labels: choose another name for the output"
        )


def hit_records(queries: "Items", hits: Any) -> Iterator[Record]:
    for query, *columns in zip(queries.ids, hits.ids, hits.distances.tolist(), hits.labels, strict=True):
        found = zip(*columns, strict=True)
        yield {
            "query": query,
            "hits": [dict(zip(("id", "distance", "labels"), hit, strict=True)) for hit in found],
        }


def show_hits(records: list[Record], output: Path | None, overwrite: bool, as_json: bool) -> None:
    headings = ("query", "rank", "id", "distance", "labels")
    rows = (
        (record["query"], place, hit["id"], hit["distance"], "|".join(hit["labels"]))
        for record in records
        for place, hit in enumerate(record["hits"], 1)
    )
    _show(headings, rows, output, overwrite, {"results": records} if as_json else None)


def answer_records(queries: "Items", answers: Any) -> Iterator[Record]:
    from fewbits.io.values import as_tuple

    columns = (queries.ids, answers.labels, answers.scores.tolist(), queries.labels or [None] * len(queries))
    for query, label, score, expected in zip(*columns, strict=True):
        yield {"query": query, "label": label, "score": score, "expected": as_tuple(expected)}


def show_answers(records: list[Record], output: Path | None, overwrite: bool, as_json: bool) -> None:
    """The answers and, if the queries have labels, the accuracy."""
    scored = [record for record in records if record["expected"]]
    answers = as_read([record["label"] or "" for record in scored])
    verdicts = [answer in record["expected"] for answer, record in zip(answers, scored, strict=True)]
    accuracy = sum(verdicts) / len(verdicts) if verdicts else None
    headings = ("query", "label", "score", "expected")[: 4 if verdicts else 3]
    unknown = "" if output else "(unknown)"
    rows = (
        (each["query"], each["label"] or unknown, each["score"], "|".join(each["expected"]))[: len(headings)]
        for each in records
    )
    _show(headings, rows, output, overwrite, {"results": records, "accuracy": accuracy} if as_json else None)
    if verdicts and not as_json:
        print(f"Accuracy: {accuracy:.3f} ({sum(verdicts):,} of {len(verdicts):,})")


def _show(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], output: Path | None, overwrite: bool, json: Any
) -> None:
    if output:
        from fewbits.io.spreadsheet import write_csv
        from fewbits.persistence.atomic import whole_file

        with whole_file(output, overwrite=overwrite) as scratch:
            write_csv(scratch, headings, rows)
        print_note(f"Wrote {output}.")
    if json is not None:
        print_json(json)
    elif not output:
        print_table(headings, rows)
