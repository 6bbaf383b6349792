import csv
import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

from fewbits.experiments import evaluate
from fewbits.experiments.report import Figure, Measure, Panel, Report, Series, Table
from fewbits.experiments.report.drawing import draw

AWKWARD = r"=1+1 <script>alert(1)</script> $\frac{ 50% a_b"
TABLE = Table(
    "mAP",
    ["Method", "8 bits", "16 bits"],
    [[AWKWARD, Measure(0.51234, 0.01), None], ["_mine", Measure(0.75, 0.02), Measure(0.8)]],
    best="highest",
)


def page_elements(path):
    elements, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed(path.read_text(encoding="utf-8"))
    return elements


def test_the_page_is_self_contained_and_text_stays_text(tmp_path):
    panels = [Panel(AWKWARD, "x", "y", [Series(AWKWARD, [1], [1])], kind) for kind in ("lines", "bars")]
    Report(AWKWARD, {AWKWARD: AWKWARD}, [TABLE, Figure(AWKWARD, panels, AWKWARD)]).write(tmp_path / "a.html")
    elements = page_elements(tmp_path / "a.html")
    assert "script" not in dict(elements)
    links = [value for _, found in elements for name, value in found.items() if name in ("src", "href")]
    assert len(links) == 5
    assert all(link.startswith(("data:", "#")) for link in links)
    assert ElementTree.fromstring(b64decode(dict(elements)["img"]["src"].split(",")[1])).tag.endswith("svg")
    strong = re.findall("<strong>(.*)</strong>", (tmp_path / "a.html").read_text(encoding="utf-8"))
    assert strong == ["0.750 ± 0.020", "0.800"]


def test_csv_has_full_precision_and_no_formula(tmp_path):
    Report("", {}, [TABLE]).write(tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows[1:3] == [
        ["mAP", f"'{AWKWARD}", "8 bits", "0.51234", "0.01"],
        ["mAP", f"'{AWKWARD}", "16 bits", "", ""],
    ]


def test_latex_escapes_text_and_marks_the_leader(tmp_path):
    Report("", {}, [TABLE]).write(tmp_path / "a.tex")
    text = (tmp_path / "a.tex").read_text()
    assert r"\$\textbackslash{}frac\{ 50\% a\_b & 0.512 $\pm$ 0.010 & - \\" in text
    assert r"\_mine & \textbf{0.750 $\pm$ 0.020} & \textbf{0.800} \\" in text


def test_lines_differ_without_colour_and_all_are_in_the_legend():
    series = [Series(f"_{number}", [0, 1], [0, number]) for number in range(30)]
    canvas = draw(Figure("", [Panel("", "", "", series)]))
    assert len({(line.get_marker(), line.get_linestyle()) for line in canvas.axes[0].lines}) == 30
    assert len(canvas.legends[0].texts) == 30


def test_an_evaluation_reports_all_that_was_measured(digits):
    extras = {"checkpoints": 2, "unseen": 0.2, "neighbours": 5, "trigger": 0, "batch_size": 500}
    result = evaluate(*digits, ["lsh", "osh"], [8, 16], runs=1, queries_per_class=5, **extras)
    report = result.report()
    tables, figures = ({part.title: part for part in parts} for parts in (report.tables, report.figures))
    assert tables["mAP, unseen classes"].rows[1][2] == result.measure("osh", 16, "map_unseen")
    assert {"mAP along the stream", "Recall of the 5 true neighbours", "mAP lost to the trigger"} < set(
        tables
    )
    curve = figures["Precision@R"].panels[1].series[1]
    assert curve.y.tolist() == result.values("osh", 16, "precision_by_rank")[0].tolist()
    assert list(figures)[2:] == ["Precision and recall", "Learning curves", "Training time"]
