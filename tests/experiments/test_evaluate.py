import json
import sys
from typing import ClassVar

import numpy as np
import pytest

import fewbits as fb
from fewbits.experiments import Protocol, evaluate
from fewbits.experiments.methods import resolve_methods
from fewbits.experiments.protocol import draw_split
from fewbits.labels import parse_labels

QUICK = {"bits": 16, "runs": 1, "queries_per_class": 10}


class Recorder:
    """An online plug-in that counts what it is given, and can be told to stop the run."""

    batches: ClassVar[list[int]] = []
    stop_after = None

    def __init__(self, n_bits, shift=8):
        self.n_bits, self.shift = n_bits, shift

    def partial_fit(self, X, y):
        if len(self.batches) == self.stop_after:
            raise KeyboardInterrupt
        self.batches.append(len(X))

    def transform(self, X):
        return X[:, 20 : 20 + self.n_bits] - self.shift


class Offline:
    """Its codes are blank until it is fitted on 1,000 rows."""

    def __init__(self, n_bits):
        self.n_bits = n_bits

    def fit(self, X, y):
        self.enough = len(X) >= 1000

    def encode(self, X):
        return np.packbits(X[:, 20 : 20 + self.n_bits] * self.enough > 8, axis=1)


@pytest.fixture(autouse=True)
def _fresh_recorder(monkeypatch):
    monkeypatch.setattr(Recorder, "batches", [])


@pytest.fixture
def data_file(digits, tmp_path):
    np.savez(tmp_path / "digits.npz", X=digits[0], y=digits[1])
    return tmp_path / "digits.npz"


@pytest.mark.parametrize("convention", ["tie-aware", "paper"])
def test_scores_are_those_of_the_protocol_done_by_hand(convention, digits):
    X, y = digits
    settings = {"queries_per_class": 10, "stream_rows": 900, "batch_size": 400, "convention": convention}
    result = evaluate(X, y, "dsboh:memory=batch", 16, runs=2, k=50, **settings)
    by_hand = []
    for run in range(2):
        split = draw_split(parse_labels(y, len(y)), Protocol(**settings), run)
        hasher = fb.DSBOH(16, memory="batch", random_state=split.method_seed)
        for rows in np.split(split.stream, [400, 800]):
            hasher.partial_fit(X[rows], y[rows])
        sides = [(hasher.encode(X[rows]), y[rows]) for rows in (split.queries, split.database)]
        by_hand.append(fb.metrics.score_retrieval(*sides[0], *sides[1], k=50, convention=convention))
    expected = [scores.mean_average_precision for scores in by_hand]
    measure = result.measure("dsboh:memory=batch", 16)
    assert (measure.mean, measure.spread) == pytest.approx((np.mean(expected), np.std(expected, ddof=1)))
    assert result.values("dsboh:memory=batch", 16, "map_at_k")[1] == by_hand[1].mean_average_precision_at_k


def test_the_online_hasher_gives_all_bits_to_labels_unless_told():
    plain, told = resolve_methods(["online", "online:label_bits=8"])
    assert (plain.build(128, 0).label_bits, told.build(128, 0).label_bits) == (128, 8)


def test_names_classes_and_estimators_give_the_same_scores(digits):
    methods = {"name": "itq:n_rounds=3", "path": "fewbits.baselines:ITQ:n_rounds=3"}
    result = evaluate(*digits, methods | {"estimator": fb.baselines.ITQ(n_rounds=3)}, **QUICK)
    assert len({result.measure(name, 16) for name in ("name", "path", "estimator")}) == 1


def test_plug_ins_learn_online_or_offline_and_are_scored_along_the_stream(digits):
    result = evaluate(*digits, [Recorder, Offline], batch_size=500, checkpoints=2, **QUICK)
    assert Recorder.batches == [500, 500, 500, 197]
    assert result.measure("Recorder", 16) == result.measure("Offline", 16)
    assert result.values("Offline", 16, "rows_seen").tolist() == [[1000, 1697]]
    curve = evaluate(*digits, Offline, batch_size=500, checkpoints=9, **QUICK).trials[0].scores
    assert curve["map_by_rows_seen"][0] < 0.11 < curve["map_by_rows_seen"][1] == curve["map"]


def test_label_bits_win_on_seen_classes_and_geometry_bits_elsewhere(digits):
    result = evaluate(*digits, ["itq", "hmoh"], unseen=0.3, neighbours=5, shortlist=20, **QUICK)
    for score, winner in {"map_seen": "hmoh", "map_unseen": "itq", "neighbour_recall": "itq"}.items():
        assert max(result.methods, key=lambda method: result.measure(method, 16, score).mean) == winner


def test_a_shortlist_of_everything_recalls_every_neighbour(digits):
    result = evaluate(*digits, "lsh", neighbours=5, shortlist=10**6, **QUICK)
    assert result.measure("lsh", 16, "neighbour_recall").mean == 1


def test_the_trigger_trades_reencodings_for_map(digits):
    always, choosy, never = (
        evaluate(*digits, "hcoh", batch_size=100, trigger=threshold, **QUICK).trials[0].scores
        for threshold in (-1, 0.01, 1)
    )
    assert (always["reencodings_saved"], always["map_lost"], never["reencodings_saved"]) == (0, 0, 16)
    assert 0 < choosy["reencodings_saved"] < 16
    assert choosy["map_lost"] < 0.05 < never["map_lost"]


def test_all_leaves_out_the_methods_that_need_single_labels_and_says_so(digits):
    X, y = digits[0][:300], digits[1][:300]
    indicators = np.column_stack([np.eye(10)[y], y % 2])
    result = evaluate(X, indicators, "all", **QUICK)
    assert set(result.refusals) == {"hcoh", "bsodh", "dsboh"}
    assert len(result.methods) == 10
    assert "exactly one label" in result.report().facts["Left out, dsboh"]
    with pytest.raises(ValueError, match=r"dsboh at 16 bits.*exactly one label"):
        evaluate(X, indicators, "dsboh", **QUICK)


def test_an_interrupted_run_resumes_with_the_same_result(digits, tmp_path, monkeypatch):
    def run(**changes):
        return evaluate(*digits, Recorder, **QUICK | {"runs": 3, "resume": tmp_path / "journal"} | changes)

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "stop_after", 2)
        with pytest.raises(KeyboardInterrupt):
            run()
    with (tmp_path / "journal").open("a") as journal:
        journal.write('{"key": "cut sho')
    resumed = run()
    assert len(Recorder.batches) == 3
    assert run().to_dict() == resumed.to_dict()
    assert len(run(runs=4).trials) == len(Recorder.batches) == 4
    np.testing.assert_array_equal(resumed.values("Recorder", 16), run(resume=None).values("Recorder", 16))


def test_other_data_settings_or_parameters_never_reuse_a_trial(digits, tmp_path):
    X, y = digits
    method = f"{__name__}:Recorder"
    for arguments in [(X, y, method), (X + 1, y, method), (X, y % 5, method), (X, y, f"{method}:shift=3")]:
        evaluate(*arguments, resume=tmp_path / "journal", **QUICK)
    evaluate(X, y, method, resume=tmp_path / "journal", order="class", **QUICK)
    assert len(Recorder.batches) == 5


def test_the_command_prints_tables_or_json_and_writes_reports(run, data_file, tmp_path):
    command = ("evaluate", data_file, "--bits", "8,16", "--runs", 2, "--queries-per-class", 5)
    (tmp_path / "out.csv").write_text("old")
    report = ("--report", tmp_path / "out.csv", "--overwrite")
    status, table, _ = run(*command, "--resume", tmp_path / "journal", *report)
    summary = json.loads(run(*command, "--resume", tmp_path / "journal", "--json")[1])["summary"]
    assert not status
    assert [(row["method"], row["bits"]) for row in summary[::3]] == [("dsboh", 8), ("online", 16)]
    assert all("{mean:.3f} ± {spread:.3f}".format(**row["map"]) in table for row in summary)
    assert repr(summary[0]["map"]["mean"]) in (tmp_path / "out.csv").read_text()


def test_the_command_finds_a_class_in_the_working_folder_and_notices_edits(run, data_file, monkeypatch):
    monkeypatch.chdir(data_file.parent)
    monkeypatch.setattr(sys, "path", sys.path[:])
    scores = []
    for expression in ("0 * X[:, :8]", "X[:, 26:34] - 8"):
        (data_file.parent / "mine.py").write_text(
            "class Mine:\n def __init__(self, n_bits): ...\n def fit(self, X, y): ...\n"
            f" def transform(self, X): return {expression}"
        )
        _, out, _ = run(
            "evaluate", data_file, "--method", "mine:Mine", "--bits", 8, "--resume", "j", "--json"
        )
        scores.append(json.loads(out)["summary"][0]["map"]["mean"])
        del sys.modules["mine"]
    assert scores[0] < 0.12 < scores[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--method", "dsbho"], "unknown method 'dsbho'"),
        (["--method", "dsboh:memroy=batch"], "DSBOH takes n_bits, memory"),
        (["--method", "dsboh:memory=some"], "memory must be one of"),
        (["--method", "dsboh:batch"], "no value"),
        (["--method", "dsboh:n_bits=8"], "code lengths"),
        (["--method", "absent_module:Hasher"], "absent_module"),
        (["--method", "json:Absent"], "no class Absent"),
        (["--method", "json:JSONDecoder"], "needs one of partial_fit, fit"),
        (["--method", f"{__name__}:Recorder", "--bits", "60"], "transform must return values of shape"),
        (["--bits", "8,x"], "--bits"),
        (["--bits", "0"], "bits must be at least 1"),
        (["--report", "out.pdf"], ".html, .csv, .tex"),
        (["--report", "absent/out.html"], "no folder"),
        (["--resume", "digits.npz"], "not a journal"),
    ],
)
def test_a_mistake_is_one_line_and_harms_nothing(arguments, cause, run, data_file, monkeypatch):
    monkeypatch.chdir(data_file.parent)
    monkeypatch.setattr(sys, "path", sys.path[:])
    before = data_file.read_bytes()
    status, out, error = run("evaluate", data_file, *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert data_file.read_bytes() == before


def test_a_report_never_replaces_the_data(run, tmp_path):
    (tmp_path / "items.csv").write_text("a,label\n1,x\n")
    status, _, error = run("evaluate", tmp_path / "items.csv", "--report", tmp_path / "items.csv")
    assert status == 2
    assert "overwrite the data" in error


@pytest.mark.parametrize("command", ["evaluate", "sweep"])
def test_a_report_replaces_no_file_unasked_and_never_the_labels(run, data_file, tmp_path, command):
    (path := tmp_path / "y.csv").write_text("label\nx\n")
    assert "pass --overwrite" in run(command, data_file, "--report", path)[2]
    assert (
        "overwrite the data" in run(command, data_file, "--report", path, "--labels", path, "--overwrite")[2]
    )
    assert path.read_text() == "label\nx\n"


@pytest.mark.parametrize(
    ("y", "cause"), [(None, "two classes"), ([1] * 4, "two classes"), (range(4), "two rows")]
)
def test_labels_that_cannot_be_scored_are_refused(y, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(np.eye(4), y)


def test_an_edit_to_a_class_in_a_notebook_is_noticed():
    def identity(fit):
        kind = type("Cell", (Offline,), {"fit": fit, "__module__": "a notebook"})
        return resolve_methods(kind)[0].identity()

    assert identity(lambda self, X, y: 1) == identity(lambda self, X, y: 1) != identity(lambda self, X, y: 2)
