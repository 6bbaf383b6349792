import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import faiss
import numpy as np
import pyarrow.parquet as pq
import pytest

import fewbits as fb
from fewbits.cli.app import app

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_json(run, command):
    status, out, _ = run(command, "--help")
    assert (status, f"  fewbits {command}" in out, "--json" in out) == (0, True, True)


def modules_after(*arguments):
    script = "import atexit, sys; from fewbits.cli.app import main\n"
    script += "atexit.register(lambda: print(*sys.modules)); main()"
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()


def test_help_and_search_import_nothing_that_they_do_not_need(shop, ask):
    assert not {"numpy", "rich", "pyarrow"}.intersection(modules_after("--help"))
    ask("search", shop, "items.csv")
    assert not {"sklearn", "h5py", "PIL", "pandas"}.intersection(modules_after("search", shop, "items.csv"))


def test_search(shop, ask, run):
    np.save("q.npy", [9, 1])
    (result,) = ask("search", shop, "q.npy", "-k", "3")["results"]
    assert [hit["id"] for hit in result["hits"]] == ["007", "7", "fez"]
    assert result["hits"][1]["distance"] == pytest.approx(1 - 74 / np.sqrt(82 * 68), abs=1e-6)
    (result,) = ask("search", shop, "q.npy", "--label", "hats", "--rank", "learned")["results"]
    assert [(hit["labels"], type(hit["distance"])) for hit in result["hits"]] == [(["hats"], int)] * 2
    assert run("search", shop, "items.csv", "-k", "1")[1].splitlines()[2].split() == [
        "007",
        "1",
        "007",
        "0.000",
        "shoes",
    ]
    assert "No item has the label 'Hats'" in run("search", shop, "q.npy", "--label", "Hats")[2]


def test_classify_scores_the_rows_that_have_labels(shop, ask, run):
    Path("q.csv").write_text("sku,kind,height,width\na,shoes,7,1\nb,shoes,1,7\nc,,1,7\n")
    answer = ask("classify", shop, "q.csv")
    assert ([each["label"] for each in answer["results"]], answer["accuracy"]) == (
        ["shoes", "hats", "hats"],
        0.5,
    )
    assert run("classify", shop, "q.csv", "-o", "out.csv")[1] == "Accuracy: 0.500 (1 of 2)\n"
    assert [row[:2] for row in read_csv("out.csv")] == [
        ["query", "label"],
        ["a", "shoes"],
        ["b", "hats"],
        ["c", "hats"],
    ]


def test_classify_can_answer_unknown(ask, digits, rng):
    np.savez("a.npz", X=digits[0][:400], y=digits[1][:400])
    np.save("noise.npy", rng.normal(size=(3, 64)))
    ask("add", "a.fewbits", "a.npz")
    assert [
        each["label"] for each in ask("classify", "a.fewbits", "noise.npy", "--reject=0.05")["results"]
    ] == [None] * 3
    assert ask("audit", "a.fewbits", "--queries=50")["recall"] > 0.9


def test_delete_then_look_after_the_file(shop, ask, run):
    Path("ids.txt").write_bytes("007\r\n\r\n007\r\n".encode("utf-16"))
    assert ask("delete", shop, "nope", "--ids-file", "ids.txt") == {
        "deleted": 1,
        "missing": ["nope"],
        "items": 3,
    }
    assert ask("delete", shop, "--label", "hats")["deleted"] == 2
    ask("compact", shop)
    assert b"fez" not in Path(shop).read_bytes()
    ask("backup", shop, "copy.fewbits")
    assert ask("refresh", "copy.fewbits") == {"items": 1}
    assert ask("verify", "copy.fewbits") == {"ok": True, "items": 1}
    assert ask("info", "copy.fewbits")["labels"] == {"shoes": 1}
    assert "shoes  1" in run("info", shop)[1]
    assert "Bytes an item" in run("audit", shop)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search none.fewbits items.csv", "none.fewbits"),
        ("search shop.fewbits", "no queries"),
        ("search shop.fewbits none.csv", "none.csv: No such file"),
        ("search shop.fewbits items.csv -k 0", "-k"),
        ("search shop.fewbits items.csv --rank best", "'learned'"),
        ("search shop.fewbits items.csv --vector-columns height", "2 features, got 1"),
        ("classify shop.fewbits items.csv -o items.csv", "already exists"),
        ("classify shop.fewbits items.csv -o items.csv --overwrite", "queries"),
        ("delete shop.fewbits", "name the ids"),
        ("backup shop.fewbits items.csv", "already exists"),
        ("export shop.fewbits items.csv", "--overwrite"),
        ("export shop.fewbits codes.bin", ".parquet"),
        ("verify items.csv", "items.csv"),
        ("serch", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(shop, refusal, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refusal(*arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("options", [["--bits=100"], ["--encoder=ternary", "--bits=13"]])
def test_exported_codes_give_the_same_distances_in_faiss(ask, digits, options):
    np.savez("a.npz", X=digits[0][:200], y=digits[1][:200])
    ask("add", "a.fewbits", "a.npz", *options)
    for ending in ("npz", "parquet", "csv"):
        assert ask("export", "a.fewbits", f"out.{ending}")["items"] == 200
    exported, table = np.load("out.npz"), pq.read_table("out.parquet")
    codes = exported["codes"]
    index = faiss.IndexBinaryFlat(8 * codes.shape[1])
    index.add(codes)
    distances, rows = index.search(codes[:20], 200)
    results = ask("search", "a.fewbits", "a.npz", "--rank=learned", "-k", "200")["results"]
    for result, found, row_distances in zip(results, exported["ids"][rows], distances, strict=False):
        assert {hit["id"]: hit["distance"] for hit in result["hits"]} == dict(
            zip(found, row_distances, strict=True)
        )
    assert b"".join(table["code"].to_pylist()) == codes.tobytes()
    assert table["labels"].to_pylist() == [[label] for label in exported["labels"]]
    ids, _, bits = zip(*read_csv("out.csv")[1:], strict=True)
    assert list(ids) == table["id"].to_pylist() == exported["ids"].tolist()
    assert (int(bits[0], 2) ^ int(bits[rows[0, -1]], 2)).bit_count() == distances[0, -1]


def test_users_text_stays_text(run, ask):
    Path("a.csv").write_text("id,label,x0,x1\n=1+1,[red]\x1b[2J,1,2\n-1,@SUM(A1);=2,2,1\n")
    ask("add", "a.fewbits", "a.csv")
    for arguments in (
        ("search", "a.fewbits", "a.csv"),
        ("classify", "a.fewbits", "a.csv"),
        ("info", "a.fewbits"),
    ):
        assert r"[red]\x1b[2J" in run(*arguments)[1]
    ask("export", "a.fewbits", "out.csv")
    assert [row[:2] for row in read_csv("out.csv")[1:]] == [["'=1+1", "[red]\x1b[2J"], ["-1", "'@SUM(A1);=2"]]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_first_add_leaves_nothing(stop):
    np.lib.format.open_memmap("big.npy", "w+", np.uint8, (10_000_000, 16))
    script = "import signal; signal.signal(2, signal.default_int_handler)\n"
    script += "from fewbits.cli.app import main; main()"
    process = subprocess.Popen(
        [sys.executable, "-c", script, "add", "a.fewbits", "big.npy"], stderr=subprocess.PIPE
    )
    while len(list(Path().iterdir())) == 1 and process.poll() is None:
        time.sleep(0.01)
    time.sleep(0.1)
    process.send_signal(stop)
    assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert [path.name for path in Path().iterdir()] == ["big.npy"]


def test_ctrl_c_inside_a_compiled_loop_gives_no_traceback(shop, run, monkeypatch):
    def interrupted(*arguments, **options):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("fewbits.collection.Collection.refresh", interrupted)
    assert run("refresh", shop) == (130, "", "")


def test_the_demo_learns_each_new_class(ask):
    scores = ask("demo")
    overall = [stage["accuracy_on_all"] for stage in scores["stages"]]
    assert overall == sorted(overall)
    assert min(stage["accuracy_on_new"] for stage in scores["stages"]) > 0.9
    assert scores["precision_at_100"]["learned"] > scores["precision_at_100"]["cosine"] + 0.1


def test_a_typed_label_matches_however_its_accent_is_stored(ask):
    Path("drinks.csv").write_text("id,label,x0,x1\na,caf\u00e9,1,0\nb,tea,0,1\n", encoding="utf-8")
    ask("add", "drinks.fewbits", "drinks.csv")
    results = ask("search", "drinks.fewbits", "drinks.csv", "--label", "cafe\u0301 ")["results"]
    assert [hit["id"] for hit in results[1]["hits"]] == ["a"]


def test_an_output_never_replaces_the_label_file(shop, refusal):
    Path("y.csv").write_text("label\na\nb\nc\nd\n")
    assert "their labels" in refusal(
        "classify", shop, "items.csv", "--labels", "y.csv", "-o", "y.csv", "--overwrite"
    )


@pytest.mark.skipif(os.name != "posix", reason="needs Unix's permissions")
@pytest.mark.parametrize("command", ["backup", "export"])
def test_a_copy_is_as_private_as_its_collection(shop, ask, command):
    Path(shop).chmod(0o600)
    ask(command, shop, "copy.csv")
    assert Path("copy.csv").stat().st_mode & 0o777 == 0o600


def test_dying_workers_get_one_line(refusal, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(distributed, "Client", nullcontext)
    monkeypatch.setattr("fewbits.dask.fit", Mock(side_effect=distributed.KilledWorker("task", Mock(), 3)))
    assert "kept dying" in refusal("cluster", "fit", "items", "encoder.npz", "--scheduler=unused")


def test_a_label_from_python_is_matched_however_its_accent_is_stored(shop, ask):
    with fb.Collection.open(shop) as collection:
        collection.add("cup", [-1, 0], "cafe\u0301")
    Path("q.csv").write_text("kind,height,width\ncaf\u00e9,-1,0\n", encoding="utf-8")
    assert ask("classify", shop, "q.csv", "-o", "out.csv")["accuracy"] == 1
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert len(ask("search", shop, "q.csv", "--label=caf\u00e9")["results"][0]["hits"]) == 1
    assert ask("delete", shop, "--label=caf\u00e9")["deleted"] == 1


def test_sql_keeps_text_exactly_and_csv_keeps_ids_apart(ask, refusal):
    with fb.Collection.create("a.fewbits", fb.TernaryQuantizer(density=0.5)) as collection:
        collection.add(["=1", "'=1", "\\\n"], np.eye(3), [["a", "b"], "a|b", None])
        bits = np.unpackbits(collection.get("=1").codes, axis=-1, count=3).ravel()
        ask("export", "a.fewbits", "codes.sql")
        ask("export", "a.fewbits", "codes.csv")
        collection.add("a\0", np.ones(3))
    sql = Path("codes.sql").read_text()
    assert 'CREATE TABLE "codes" (id text PRIMARY KEY, labels text[] NOT NULL, code bit(6) NOT NULL)' in sql
    assert f"(E'=1', ARRAY[E'a', E'b']::text[], B'{''.join(map(str, bits))}')" in sql
    assert "(E'''=1', ARRAY[E'a|b']::text[], B'" in sql
    assert r"(E'\\\n', ARRAY[]::text[], B'" in sql
    assert [row[0] for row in read_csv("codes.csv")[1:3]] == ["'=1", "''=1"]
    assert "zero character" in refusal("export", "a.fewbits", "zero.sql")


def test_one_long_id_does_not_inflate_an_npz_export(shop, ask):
    with fb.Collection.open(shop) as collection:
        collection.add("x" * 10_000, [1, 1])
    ask("export", shop, "codes.npz")
    assert Path("codes.npz").stat().st_size < 10_000
