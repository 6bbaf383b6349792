"""Tables and figures of an experiment, and the files that they are written to."""

from fewbits.experiments.report.content import Cell, Figure, Measure, Panel, Series, Table
from fewbits.experiments.report.document import Report, check_report_path

__all__ = ["Cell", "Figure", "Measure", "Panel", "Report", "Series", "Table", "check_report_path"]
