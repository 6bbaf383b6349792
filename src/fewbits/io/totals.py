"""A spreadsheet's last row of sums or averages, which is no item."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.io.headers import NUMBER, count_filled
from fewbits.io.items import Items, RowLabels
from fewbits.io.sheet import Sheet

_TOTAL = re.compile(r"\s*(grand )?totals?:?\s*", re.IGNORECASE)
# These may also be classes, so the numbers must bear them out.
_SUMMARY = re.compile(
    r"\s*(sum(me|a)?|somme|average|avg|mean|mittelwert|moyenne|(gesamt)?(ergebnis)?):?\s*", re.IGNORECASE
)
_FEWEST_WITHOUT_A_HINT = 8


def refuse_named_totals(last_row: list[str], number: int) -> None:
    """Refuse a row whose only word is ``Total``, before its gaps are taken for missing values."""
    words = [cell for cell in last_row if cell.strip() and not NUMBER.fullmatch(cell)]
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and count_filled(last_row) > 2:
        raise ValueError(f"row {number} is a row of totals, not an item; remove it")


class RunningTotals:
    """Adds up the vectors of a file, to tell whether its last row only sums up the others."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._sum: Any = 0.0
        self._spread: NDArray[np.float64] | None = None
        self._labels: set[RowLabels] = set()
        self._last: Items | None = None

    def add(self, batch: Items) -> None:
        """Count all the rows so far but the last."""
        for part in filter(None, [self._last, batch[:-1]]):
            self._n_rows += len(part)
            self._sum += part.vectors.sum(axis=0, dtype=np.float64)
            self._labels.update(part.labels or ())
            if self._spread is None and len(part) > 1:
                self._spread = part.vectors[:100].std(axis=0, dtype=np.float64)
        self._last = batch[-1:]

    def check(self, last_sheet: Sheet) -> None:
        """Refuse the last row if it holds the sums or the means, unless it is of a class above."""
        if self._last is None or self._spread is None or not self._spread.any():
            return
        row, label = self._last.vectors[0], (self._last.labels or [None])[0]
        if label in self._labels or not row.any():
            return
        cells = (str(column[-1]) for column in last_sheet.columns.values())
        is_hinted = any(cell.strip() and _SUMMARY.fullmatch(cell) for cell in cells)
        is_hinted |= label is None and bool(self._labels)
        if not is_hinted and self._n_rows < _FEWEST_WITHOUT_A_HINT:
            return
        # A spreadsheet saves numbers as rounded as it shows them.
        slack = (0.02 if is_hinted else 1e-4) * np.where(self._spread, self._spread, self._spread.mean())
        targets = (("totals", self._sum, 1e-4), ("averages", self._sum / self._n_rows, 1e-7))
        for kind, target, share in targets:
            if (np.abs(row - target) <= slack + share * np.abs(target)).all():
                raise ValueError(
                    f"row {last_sheet.row_numbers[-1]} is a row of {kind}; remove it, or move it up if it is "
                    "an item"
                )
