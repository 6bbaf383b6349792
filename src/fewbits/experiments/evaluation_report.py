"""The tables and figures of an evaluation, after section 4 of the DSBOH paper."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal

import numpy as np

from fewbits.experiments.report import Figure, Measure, Panel, Report, Series, Table
from fewbits.experiments.results import Evaluation

_PLOTTED_BITS = (16, 32, 64)


def build_report(result: Evaluation, title: str) -> Report:
    """The scores that the protocol asked for: the headline first, then the papers' figures, then the rest."""
    headline, *tables = _tables(result)
    return Report(title, _facts(result), [headline, *_figures(result), *tables])


def _facts(result: Evaluation) -> dict[str, str]:
    protocol, sizes = result.protocol, result.sizes
    several = f", up to {sizes['most_labels_a_row']} labels a row" if sizes["most_labels_a_row"] > 1 else ""
    classes = f"{sizes['classes']:,} classes{several}"
    order = "one class after another" if protocol.order == "class" else "shuffled"
    unseen = f", without {protocol.unseen:.0%} of the classes" if protocol.unseen else ""
    runs = f"mean ± standard deviation of {protocol.runs} runs" if protocol.runs > 1 else "one run"
    ties = "ties in database order" if protocol.convention == "paper" else "averaged over ties"
    facts = {
        "Data": f"{sizes['rows']:,} rows of {sizes['features']:,} features, {classes}",
        "Split": f"{sizes['queries']:,} queries against {sizes['database']:,} items",
        "Stream": f"{sizes['stream']:,} rows in batches of {protocol.batch_size:,}, {order}{unseen}",
        "Scores": f"{ties}; {runs}; seed {protocol.random_state}; fewbits {version('fewbits')}",
    }
    return facts | {f"Left out, {method}": reason for method, reason in result.refusals.items()}


def _tables(result: Evaluation) -> Iterator[Table]:
    protocol = result.protocol

    def table(
        score: str, title: str, note: str, best: Literal["highest", "lowest"] | None = "highest"
    ) -> Iterator[Table]:
        rows = [
            [method, *(_measure(result, method, bits, score) for bits in result.bits)]
            for method in result.methods
        ]
        if score == "map" or any(score in trial.scores for trial in result.trials):
            yield Table(title, ["Method", *(f"{bits} bits" for bits in result.bits)], rows, note, best=best)

    divisor = "the hits found" if protocol.convention == "paper" else f"min({protocol.k}, relevant items)"
    yield from table("map", "mAP", "Mean average precision of the whole Hamming ranking.")
    yield from table("map_at_k", f"mAP@{protocol.k}", f"Over the first {protocol.k}, divided by {divisor}.")
    yield from table(
        "precision_within_radius", f"Precision within radius {protocol.radius}", "An empty ball scores 0."
    )
    yield from table("area_under_curve", "Area under the precision-recall curve", "The curve is by radius.")
    yield from table("map_along_stream", "mAP along the stream", "The mean over the checkpoints.")
    yield from table("map_seen", "mAP, seen classes", "Queries whose classes were all in the stream.")
    yield from table("map_unseen", "mAP, unseen classes", "Queries with a class that was never trained on.")
    yield from table(
        "neighbour_recall",
        f"Recall of the {protocol.neighbours} true neighbours",
        f"The share of the nearest vectors by cosine that are among the first {protocol.shortlist} codes.",
    )
    if protocol.trigger is not None:
        n_checks = -(-result.sizes["stream"] // protocol.batch_size)
        note = f"By the mutual-information trigger, with threshold {protocol.trigger:g}."
        yield from table("reencodings_saved", f"Re-encodings saved, of {n_checks}", note, None)
        yield from table(
            "map_lost", "mAP lost to the trigger", "Final mAP less that of the stored codes.", None
        )
    for score, name in (("dropped", "mAP"), ("dropped_at_k", f"mAP@{protocol.k}")):
        if any(trial.scores[score] for trial in result.trials):
            yield from table(score, f"Queries dropped from {name}", "They had no relevant item.", None)
    yield from table("train_seconds", "Training seconds", "All batches and the final solve.", "lowest")


def _measure(result: Evaluation, method: str, bits: int, score: str) -> Measure | None:
    values = result.values(method, bits, score)
    return Measure.of(values) if values.size else None


def _figures(result: Evaluation) -> Iterator[Figure]:
    protocol = result.protocol
    if not result.trials:
        return
    if len(result.bits) > 1:
        panels = [
            _by_length(result, "map", "mAP"),
            _by_length(result, "map_at_k", f"mAP@{protocol.k}"),
            _by_length(result, "precision_within_radius", f"Precision within radius {protocol.radius}"),
        ]
        yield Figure("Scores by code length", panels, "Whiskers are one standard deviation over the runs.")

    plotted = [bits for bits in _PLOTTED_BITS if bits in result.bits]
    if len(plotted) < len(_PLOTTED_BITS):
        plotted = sorted({result.bits[0], result.bits[len(result.bits) // 2], result.bits[-1]})

    def curves(x_score: str, x_label: str, y_score: str, y_label: str) -> list[Panel]:
        return [
            Panel(f"{bits} bits", x_label, y_label, list(_mean_curves(result, bits, x_score, y_score)))
            for bits in plotted
        ]

    yield Figure(
        "Precision@R",
        curves("ranks", "R", "precision_by_rank", "Precision"),
        "The share of relevant items among the first R.",
    )
    yield Figure(
        "Precision and recall",
        curves("recall_by_radius", "Recall", "precision_by_radius", "Precision"),
        "All pairs of a query and an item within each Hamming radius.",
    )
    if protocol.checkpoints:
        yield Figure(
            "Learning curves",
            curves("rows_seen", "Rows seen", "map_by_rows_seen", "mAP"),
            "The database is encoded afresh at each checkpoint.",
        )
    bits = 32 if 32 in result.bits else plotted[len(plotted) // 2]
    times = {method: _measure(result, method, bits, "train_seconds") for method in result.methods}
    bars = [Series(method, [], [time.mean]) for method, time in times.items() if time]
    yield Figure("Training time", [Panel(f"{bits} bits", "Seconds", "", bars, "bars")])


def _by_length(result: Evaluation, score: str, name: str) -> Panel:
    series = []
    for method in result.methods:
        points = {bits: found for bits in result.bits if (found := _measure(result, method, bits, score))}
        means, spreads = zip(*((point.mean, point.spread or 0) for point in points.values()), strict=True)
        series.append(Series(method, list(points), means, spreads))
    return Panel(name, "Bits", "", series, log_x=True)


def _mean_curves(result: Evaluation, bits: int, x_score: str, y_score: str) -> Iterator[Series]:
    for method in result.methods:
        runs = [trial.scores for trial in result.trials if (trial.method, trial.bits) == (method, bits)]
        points: dict[int, list[tuple[float, float]]] = {}
        for scores in runs:
            for place, (x, y) in enumerate(zip(scores[x_score], scores[y_score], strict=True)):
                if x:  # A radius that finds nothing has no precision.
                    points.setdefault(place, []).append((x, y))
        if points:
            means = np.array([np.mean(points[place], axis=0) for place in sorted(points)])
            yield Series(method, *means.T)
