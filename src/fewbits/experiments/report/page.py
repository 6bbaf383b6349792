"""A report as one HTML page that loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import count

from jinja2 import Environment, PackageLoader

from fewbits.experiments.report.content import Figure, Table
from fewbits.experiments.report.drawing import draw, series_labels
from fewbits.experiments.report.tables import latex_table, long_csv


def render_page(title: str, facts: Mapping[str, str], sections: Sequence[Table | Figure]) -> str:
    """The page's text. Figures and the tables' downloads are embedded in it."""
    labels = series_labels([section for section in sections if isinstance(section, Figure)])

    def image(figure: Figure) -> str:
        svg = BytesIO()
        draw(figure, labels).savefig(svg, format="svg", metadata={"Date": None})
        return _data_url("image/svg+xml", svg.getvalue())

    counters = {Table: count(1), Figure: count(1)}
    names = [f"{type(section).__name__} {next(counters[type(section)])}" for section in sections]
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html").render(
        title=title,
        facts=facts,
        sections=[
            (name, name.lower().replace(" ", "-"), section)
            for name, section in zip(names, sections, strict=True)
        ],
        image=image,
        csv=lambda table: _data_url("text/csv", long_csv([table]).encode(errors="backslashreplace")),
        latex=lambda table: _data_url("text/x-tex", latex_table(table).encode(errors="backslashreplace")),
    )


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
