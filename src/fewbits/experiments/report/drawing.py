"""Figures, drawn so that markers and dashes tell the series apart without colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from fewbits.experiments.report.content import Figure, Panel

# The lengths share no factor, so no two of the first several hundred series look alike.
_MARKERS = "os^vDPX<>*phd"
_DASHES = ("-", "--", "-.", ":")
_COLOURS = ("#000000", "#0b62a4", "#c24e00", "#00795c", "#9b3d8c", "#6b6b6b", "#8a6d00")
_PANEL_INCHES = (3.6, 3.1)
_MOST_COLUMNS = 3
_MOST_MARKERS = 12


def series_labels(figures: Sequence[Figure]) -> list[str]:
    """The distinct labels of the figures' lines and histograms, as they appear."""
    panels = [panel for figure in figures for panel in figure.panels if panel.kind != "bars"]
    return list(dict.fromkeys(series.label for panel in panels for series in panel.series))


def draw(figure: Figure, labels: Sequence[str] = ()) -> Canvas:
    """A Matplotlib figure, made without pyplot's global state. A label's place in `labels` sets its style."""
    shown = series_labels([figure])
    labels = labels or shown
    n_panels = len(figure.panels)
    n_columns = 2 if n_panels == 4 else min(n_panels, _MOST_COLUMNS)
    n_rows = -(-n_panels // n_columns)
    width = _PANEL_INCHES[0] * (n_columns + (n_columns < _MOST_COLUMNS) * 0.7)
    legend_columns = max(1, min(len(shown), int(width / (0.7 + 0.075 * max(map(len, shown), default=0)))))
    legend_inches = 0.22 * -(-len(shown) // legend_columns)
    canvas = Canvas(figsize=(width, _PANEL_INCHES[1] * n_rows + legend_inches), layout="constrained")
    handles: dict[str, Any] = {}
    same_scale = len({(panel.y_label, panel.log_y) for panel in figure.panels}) == 1
    for place, panel in enumerate(figure.panels, start=1):
        scale_of = canvas.axes[0] if same_scale and panel.y_label and canvas.axes else None
        axes = canvas.add_subplot(n_rows, n_columns, place, sharey=scale_of)
        if panel.kind == "bars":
            _draw_bars(axes, panel)
        else:
            handles |= _draw_curves(axes, panel, labels)
        _annotate(axes, panel)
    if shown:
        canvas.legend(
            [handles[label] for label in shown],
            [_literal(label) for label in shown],
            loc="outside lower center",
            ncols=legend_columns,
            frameon=False,
            fontsize=9,
            handlelength=3,
        )
    return canvas


def _draw_curves(axes: Axes, panel: Panel, labels: Sequence[str]) -> dict[str, Any]:
    handles: dict[str, Any] = {}
    for series in panel.series:
        number = labels.index(series.label)
        colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        if panel.kind == "histogram":
            handles[series.label] = axes.stairs(y, x, color=colour, linestyle=dashes)
            continue
        (handles[series.label],) = axes.plot(
            x,
            y,
            color=colour,
            linestyle=dashes,
            linewidth=1.1,
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=5,
            markerfacecolor="white" if number % 2 else colour,
            markevery=None if len(x) <= _MOST_MARKERS else 0.12,
        )
        if series.spread is not None:
            axes.errorbar(x, y, np.asarray(series.spread, float), fmt="none", ecolor=colour, elinewidth=0.6)
    if panel.log_x:
        axes.set_xscale("log")
        ticks = np.unique(np.concatenate([np.asarray(series.x) for series in panel.series]))
        if len(ticks) <= _MOST_MARKERS:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.set_xticks([], minor=True)
    if panel.log_y:
        axes.set_yscale("log")
    return handles


def _draw_bars(axes: Axes, panel: Panel) -> None:
    places = range(len(panel.series))
    bars = axes.barh(places, np.ravel([np.asarray(series.y) for series in panel.series]), color="#777777")
    axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.set_yticks(places, [_literal(series.label) for series in panel.series])
    axes.invert_yaxis()
    axes.margins(x=0.15)


def _annotate(axes: Axes, panel: Panel) -> None:
    axes.set_title(_literal(panel.title), fontsize=10)
    axes.set_xlabel(_literal(panel.x_label), fontsize=9)
    axes.set_ylabel(_literal(panel.y_label), fontsize=9)
    axes.tick_params(labelsize=8)
    axes.grid(axis="x" if panel.kind == "bars" else "both", color="#e2e2e2", linewidth=0.5)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _literal(text: str) -> str:
    """Keep Matplotlib from reading users' text as mathematics."""
    return text.replace("$", r"\$")
