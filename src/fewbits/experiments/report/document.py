"""A whole report, and writing it to a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewbits.experiments.report.content import Figure, Table
from fewbits.experiments.report.tables import latex_table, long_csv
from fewbits.persistence.atomic import whole_file

_SUFFIXES = (".html", ".csv", ".tex")


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that no report can be written to. Call it before a long run."""
    target = Path(path)
    if target.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"a report's name must end in one of {', '.join(_SUFFIXES)}, got {target}")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PermissionError(f"cannot write {target}: it is a folder, or read-only")
    return target


@dataclass(frozen=True)
class Report:
    """A title, the facts of the run, then tables and figures in reading order."""

    title: str
    facts: Mapping[str, str]
    sections: Sequence[Table | Figure]

    @property
    def tables(self) -> list[Table]:
        """The tables alone."""
        return [section for section in self.sections if isinstance(section, Table)]

    @property
    def figures(self) -> list[Figure]:
        """The figures alone."""
        return [section for section in self.sections if isinstance(section, Figure)]

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page (.html), or the tables alone (.csv, .tex)."""
        target = check_report_path(path)
        if target.suffix.lower() == ".html":
            from fewbits.experiments.report.page import render_page

            text = render_page(self.title, self.facts, self.sections)
        elif target.suffix.lower() == ".csv":
            text = long_csv(self.tables)
        else:
            text = "\n".join(map(latex_table, self.tables))
        with whole_file(target, overwrite=True) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
