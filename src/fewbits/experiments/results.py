"""The results of an evaluation."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.experiments.protocol import Protocol
from fewbits.experiments.report import Measure, Report


@dataclass(frozen=True)
class Trial:
    """The scores of one method at one code length in one run. A score is a number, or a list for a curve."""

    method: str
    bits: int
    run: int
    scores: dict[str, Any]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """All trials, the protocol and sizes behind them, and why any method was left out."""

    protocol: Protocol
    sizes: dict[str, int]
    trials: tuple[Trial, ...]
    refusals: dict[str, str]

    def __repr__(self) -> str:
        return f"Evaluation(methods={self.methods}, bits={self.bits}, runs={self.protocol.runs})"

    @property
    def methods(self) -> list[str]:
        """The names of the methods that ran."""
        return list(dict.fromkeys(method for method, _ in self._runs))

    @property
    def bits(self) -> list[int]:
        """The code lengths, shortest first."""
        return sorted({bits for _, bits in self._runs})

    def values(self, method: str, bits: int, score: str = "map") -> NDArray[np.float64]:
        """A score in each run that has it: one number a run, or one row a run for a curve."""
        return np.array([run[score] for run in self._runs.get((method, bits), ()) if score in run], float)

    def measure(self, method: str, bits: int, score: str = "map") -> Measure:
        """The mean and standard deviation of a score over the runs."""
        values = self.values(method, bits, score)
        if values.ndim != 1 or not values.size:
            raise ValueError(f"{self!r} has no number {score!r} for {method!r} at {bits} bits")
        return Measure.of(values)

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON's types: a summary for each method and length, then every trial."""
        summary = []
        for (method, bits), runs in self._runs.items():
            numbers = {name: None for run in runs for name in run if not isinstance(run[name], list)}
            measures = {name: asdict(self.measure(method, bits, name)) for name in numbers}
            summary.append({"method": method, "bits": bits} | measures)
        return {"summary": summary} | asdict(self)

    def report(self, title: str = "Retrieval by label") -> Report:
        """The papers' tables and figures, as in ``result.report().write("results.html")``."""
        from fewbits.experiments.evaluation_report import build_report

        return build_report(self, title)

    @cached_property
    def _runs(self) -> dict[tuple[str, int], list[dict[str, Any]]]:
        runs: dict[tuple[str, int], list[dict[str, Any]]] = {}
        for trial in self.trials:
            runs.setdefault((trial.method, trial.bits), []).append(trial.scores)
        return runs
