"""What a sweep measured, and its tables and figures."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.experiments.report import Cell, Figure, Measure, Panel, Report, Series, Table

CLASSIFIER_NAMES = {"knec": "kNEC", "knn": "kNN", "lsc": "LSC", "lsc-affine": "Affine LSC", "svm": "SVM"}


@dataclass(frozen=True)
class SweepRow:
    """The test accuracy of one classifier on one code, for each draw of the projection.

    `density` is the share of the features that is kept. After a projection, `code_density` is the share of
    its outputs that is kept; it is None without one. `nonzeros` is None unless the projection is sparse.
    """

    projection: str
    nonzeros: int | None
    density: float
    code_density: float | None
    code: str
    classifier: str
    bytes_per_item: int
    accuracies: tuple[float, ...]

    @property
    def accuracy(self) -> float:
        """The mean over the draws."""
        return float(np.mean(self.accuracies))


@dataclass(frozen=True, eq=False)
class Histogram:
    """All the values of the centred features: ``shares[i]`` of them lie between edges i and i + 1.

    Edges are in standard deviations, and the outer bins also hold all that lies beyond them. `kurtosis` is
    the fourth standardised moment, which is 3 for a Gaussian.
    """

    edges: NDArray[np.float64]
    shares: NDArray[np.float64]
    kurtosis: float


@dataclass(frozen=True, eq=False)
class SweepResult:
    """Every accuracy of a sweep, with the distribution of the features and the size of the job."""

    rows: tuple[SweepRow, ...]
    histogram: Histogram
    n_train: int
    n_test: int
    n_features: int
    n_components: int
    n_classes: int
    n_neighbors: int
    similarity: str

    def to_dict(self) -> dict[str, Any]:
        """Everything, as values that JSON can hold."""
        rows = [asdict(row) | {"accuracy": row.accuracy} for row in self.rows]
        histogram = {name: np.asarray(value).tolist() for name, value in vars(self.histogram).items()}
        return vars(self) | {"rows": rows, "histogram": histogram}

    def report(self, title: str = "Accuracy by code and density") -> Report:
        """The histogram of the features, then a table and a figure for each projection."""
        facts = {
            "Data": f"{self.n_train:,} training and {self.n_test:,} test rows, {self.n_features:,} features, "
            f"{self.n_classes:,} classes",
            "Neighbours": f"{self.n_neighbors}, by {self.similarity}",
            "Kurtosis of the centred features": f"{self.histogram.kurtosis:,.1f} (a Gaussian has 3)",
        }
        sections: list[Table | Figure] = [_histogram_figure(self.histogram)]
        for rows in _group(self.rows, "projection", "nonzeros"):
            heading = self._heading(rows[0])
            sections += [_table(f"{heading}: accuracy by density", rows), _figure(heading, rows)]
        return Report(title, facts, sections)

    def _heading(self, row: SweepRow) -> str:
        if row.projection == "none":
            return "No projection"
        draws = f"{len(row.accuracies)} draw{'s' * (len(row.accuracies) > 1)}"
        if row.nonzeros is None:
            return f"Gaussian projection to {self.n_components:,} ({draws})"
        return f"Sparse projection to {self.n_components:,} ({row.nonzeros} a column, {draws})"


def _group(rows: Iterable[SweepRow], *fields: str) -> list[list[SweepRow]]:
    """The rows that agree on these fields, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[SweepRow]] = {}
    for row in rows:
        groups.setdefault(tuple(getattr(row, field) for field in fields), []).append(row)
    return list(groups.values())


def _code_name(row: SweepRow) -> str:
    return row.code if row.code_density in (None, 1) else f"{row.code} at {row.code_density:g}"


def _table(title: str, rows: list[SweepRow]) -> Table:
    densities = [f"{column[0].density:g}" for column in _group(rows, "density")]
    lines: list[list[Cell]] = [
        [
            CLASSIFIER_NAMES[line[0].classifier],
            _code_name(line[0]),
            line[0].bytes_per_item,
            *(Measure.of(row.accuracies) for row in line),
        ]
        for block in _group(rows, "classifier")
        for line in _group(block, "code_density", "code")
    ]
    return Table(title, ["Classifier", "Code", "Bytes", *densities], lines, n_labels=2, best="highest")


def _figure(title: str, rows: list[SweepRow]) -> Figure:
    panels = []
    for block in _group(sorted(rows, key=lambda row: row.density), "classifier"):
        series = [
            Series(_code_name(line[0]), [row.density for row in line], [row.accuracy for row in line])
            for line in _group(block, "code_density", "code")
        ]
        panels.append(Panel(CLASSIFIER_NAMES[block[0].classifier], "Density", "Accuracy", series))
    return Figure(title, panels)


def _histogram_figure(histogram: Histogram) -> Figure:
    from scipy.special import ndtr

    gaussian = np.diff(ndtr(histogram.edges))
    gaussian[gaussian < histogram.shares[histogram.shares > 0].min() / 10] = 0  # Keeps the log axis short.
    series = [
        Series("features", histogram.edges, histogram.shares),
        Series("Gaussian", histogram.edges, gaussian),
    ]
    panel = Panel(
        f"Kurtosis {histogram.kurtosis:,.1f}",
        "Standard deviations",
        "Share of the values",
        series,
        "histogram",
        log_y=True,
    )
    return Figure("The centred features", [panel], "The outer bins also hold all the values beyond them.")
