"""Write CSV that a spreadsheet shows and does not run."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*(\s*[-+=@]|[\t\r])")


def spreadsheet_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers stay as they are.

    Text that already looks so treated gets one more, so that no two texts become one.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("-1")
    ("'=1+1", '-1')
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write UTF-8, with the byte-order mark that Excel needs.

    Text is always quoted, so a semicolon in it starts no new cell in any locale.
    """
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(headings)
        writer.writerows(map(spreadsheet_text, row) for row in rows)
