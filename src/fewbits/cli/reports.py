"""The `--report` option, and showing an experiment's report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.output import print_json, print_table, printable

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


def check_reports(paths: list[Path] | None, data: Path | None = None) -> None:
    """Refuse, before a long run, a report that cannot be written or would replace the `data` file."""
    from fewbits.experiments.report import check_report_path

    for path in paths or ():
        if check_report_path(path).exists() and data and path.samefile(data):
            raise ValueError(f"the report {path} would overwrite the data: choose another name")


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
