"""What a report says, apart from any file format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Measure:
    """A mean over runs, and their sample standard deviation (None after a single run).

    >>> str(Measure.of([0.5, 0.7])), str(Measure.of([0.5]))
    ('0.600 ± 0.141', '0.500')
    """

    mean: float
    spread: float | None = None

    @classmethod
    def of(cls, values: ArrayLike) -> "Measure":
        """Summarise one value a run."""
        runs = np.asarray(values, np.float64)
        return cls(float(runs.mean()), float(runs.std(ddof=1)) if runs.size > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.spread is None else f" ± {self.spread:.3f}")


Cell = str | int | float | Measure | None


def cell_text(cell: Cell) -> str:
    """A cell as people read it. None is a dash."""
    return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)


@dataclass(frozen=True)
class Table:
    """Rows whose first `n_labels` cells say what was measured.

    With `best`, the leading `Measure` of each column is set in bold.
    """

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    n_labels: int = 1
    best: Literal["highest", "lowest"] | None = None

    def text_rows(self) -> list[list[str]]:
        """The rows as people read them."""
        return [[cell_text(cell) for cell in row] for row in self.rows]

    def leaders(self) -> set[tuple[int, int]]:
        """The row and column of each cell that leads its column, to the three decimals shown."""
        if self.best is None or len(self.rows) < 2:
            return set()
        places = set()
        for column, cells in enumerate(zip(*self.rows, strict=True)):
            means = {row: round(cell.mean, 3) for row, cell in enumerate(cells) if isinstance(cell, Measure)}
            best = (max if self.best == "highest" else min)(means.values(), default=None)
            places |= {(row, column) for row, mean in means.items() if mean == best}
        return places


@dataclass(frozen=True)
class Series:
    """One line, bar or histogram. `spread` is drawn either side of `y`."""

    label: str
    x: ArrayLike
    y: ArrayLike
    spread: ArrayLike | None = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes.

    In a panel of `"bars"` each series is one bar, whose length is its one `y`. In a `"histogram"`, `x` holds
    the edges of the bins, one more than `y`.
    """

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    kind: Literal["lines", "bars", "histogram"] = "lines"
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Figure:
    """Panels that share one legend. A label keeps its marker and dashes throughout a report."""

    title: str
    panels: Sequence[Panel]
    note: str = ""
