"""Tables as CSV and LaTeX."""

import csv
import io
from collections.abc import Iterable, Sequence

from fewbits.experiments.report.content import Measure, Table, cell_text
from fewbits.io.spreadsheet import spreadsheet_text

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # After \\ they would read as its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
        "\r": " ",
    }
)


def long_csv(tables: Iterable[Table]) -> str:
    """One line a measured cell, at full precision, as data frames and pivot tables want it."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["table", "row", "column", "value", "spread"])
    for table in tables:
        for row in table.rows:
            name = " / ".join(map(cell_text, row[: table.n_labels]))
            for heading, cell in list(zip(table.headings, row, strict=True))[table.n_labels :]:
                values = (cell.mean, cell.spread) if isinstance(cell, Measure) else (cell, None)
                writer.writerow(map(spreadsheet_text, (table.title, name, heading, *values)))
    return text.getvalue()


def latex_table(table: Table) -> str:
    """A `table` environment that shrinks to fit, for a document that loads booktabs and graphicx."""
    cells = [[text.translate(_LATEX_ESCAPES) for text in row] for row in table.text_rows()]
    for row, column in table.leaders():
        cells[row][column] = rf"\textbf{{{cells[row][column]}}}"
    caption = f"{table.title}. {table.note}".strip().translate(_LATEX_ESCAPES)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{caption}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * table.n_labels}{'r' * (len(table.headings) - table.n_labels)}}}",
        r"\toprule",
        _latex_row([heading.translate(_LATEX_ESCAPES) for heading in table.headings]),
        r"\midrule",
        *map(_latex_row, cells),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
