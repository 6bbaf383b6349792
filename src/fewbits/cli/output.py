"""Tables for people and JSON for programs. Users' text is never read as markup or terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON for programs instead of a table.")]

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with its control characters spelled out as escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def print_note(text: str) -> None:
    """Tell the user something on standard error, where it does not mix with the results."""
    print(printable(text), file=sys.stderr)


def counted(number: int, one: str, many: str | None = None) -> str:
    """``"1 item"``, or ``"2,000 items"``."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def print_facts(facts: Mapping[str, Any]) -> None:
    """Print a line for each fact that is not None."""
    width = max(map(len, facts))
    for name, fact in facts.items():
        if fact is not None:
            print(f"{name:{width}}  {f'{fact:,}' if type(fact) is int else _cell(fact)}")


def print_json(value: Any) -> None:
    """Print `value`, which may hold NumPy arrays and numbers, as JSON."""
    print(json.dumps(value, default=lambda array: array.tolist(), allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    """Print aligned columns. Floats get three decimals, and no cell is ever cut short."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        print(printable(title))
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))
