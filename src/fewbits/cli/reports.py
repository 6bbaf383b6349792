"""The `--report` option, and showing an experiment's report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.output import print_json, print_table, printable
from fewbits.cli.results import check_output

if TYPE_CHECKING:
    from fewbits.experiments.report import Report

ReportOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--report",
        metavar="FILE",
        help="Write a page with tables and figures (.html), or the tables alone (.csv, .tex). Repeatable.",
    ),
]


def check_reports(paths: list[Path] | None, inputs: list[Path | None], overwrite: bool) -> None:
    """Before a long run, refuse a report that cannot be written, or would replace a file unasked."""
    from fewbits.experiments.report import check_report_path

    for path in map(check_report_path, paths or ()):
        if path.resolve() in [source.resolve() for source in inputs if source]:
            raise ValueError(f"the report {path} would overwrite the data: choose another name")
        check_output(path, (), overwrite, path.suffix.lower())


def show_report(report: "Report", paths: list[Path] | None, json_value: Any = None) -> None:
    """Print the facts and tables, or `json_value` if there is one, then write the report's files."""
    if json_value is not None:
        print_json(json_value)
    else:
        for name, fact in report.facts.items():
            print(printable(f"{name}: {fact}"))
        for table in report.tables:
            print()
            print_table(table.headings, table.text_rows(), table.title)
    for path in paths or ():
        report.write(path)
