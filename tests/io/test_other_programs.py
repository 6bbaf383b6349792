"""Tables as pandas, NumPy, R, Postgres and spreadsheets write them."""

import csv

import numpy as np
import pandas as pd
import pytest

import fewbits as fb

VECTORS = np.random.default_rng(0).normal(size=(9, 4)).round(3).astype(np.float32)
FRAME = pd.DataFrame(VECTORS, columns=list("abcd"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_text(content)
        return fb.io.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("chunk", [1, 1 << 23])
@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.0", "", "-2.0"], ["1", None, "-2"]),
        (["1.0", "2.0", "1.5"], ["1.0", "2.0", "1.5"]),
        (["01.0", "2.0"], ["01.0", "2.0"]),
        (["NA", "1", "2"], [None, "1", "2"]),
        (["NA", "1", "DE"], ["NA", "1", "DE"]),
        (["NA"], ["NA"]),
        (["[1, 2]", "[3 4]", "(5,)", "[np.int64(6)]", "[]"], [("1", "2"), ("3", "4"), "5", "6", None]),
        (["[0,10]", "(10,20]"], ["[0,10]", "(10,20]"]),
        (["('a', 'b')", "{'c'}", "[np.str_('d')]"], [("a", "b"), "c", "d"]),
        (["{a,b}", '{"c, \\"d",NULL}', "{}"], [("a", "b"), 'c, "d', None]),
        (["{unknown}", "hats"], ["{unknown}", "hats"]),
        (["(1)", "2"], ["(1)", "2"]),
    ],
)
def test_the_whole_column_says_what_a_label_means(read, monkeypatch, chunk, cells, labels):
    monkeypatch.setattr("fewbits.io.delimited.read_head", lambda file: [file.readline(), file.readline()])
    monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", chunk)
    assert read(pd.DataFrame({"text": "hi", "label": cells}).to_csv(index=False)).labels == labels


def test_ids_that_look_like_floats_stay_as_typed(read):
    assert read("id,text\n1.0,a\n20.0,b\n").ids == ["1.0", "20.0"]
    assert read("id,text\n1.0,a\n1.1,b\n1e+05,c\n").ids == ["1.0", "1.1", "100000"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n4.00638E+12,a\n", "row 2, column 'id': .* a spreadsheet has rounded"),
        ("label,text\nhats,a\n#N/A,b\n", "row 3, column 'label': '#N/A' is a spreadsheet's error"),
        ("a,b,c\n" + "5,1,NA\n" * 25 + "5,1,3\n", "row 2, column 'c': 'NA'"),
        ("text,stars,year\ngood,5,2020\n", "--text-column or --vector-columns"),
        ("label,x0,x1\na,1,2\nb,3,5\nSum,4,7\n", "row 4 is a row of totals"),
        ("label,x0,x1\na,1,2\nb,3,5\n,4,7\n", "row 4 is a row of totals"),
        ("label,x0,x1\na,1,2\nb,3,5\nb,6,1\nAverage,3.33,2.67\n", "row 5 is a row of averages"),
        (pd.concat([FRAME, FRAME.sum().to_frame().T]).to_csv(index=False), "row 11 is a row of totals"),
        ("id\tx0\tx1\n1\t5\t2\t7\n2\t3\t1\t4\n", "row 2 has 4 cell"),
        ("id,text\n1,hello, you\n2,so, what\n", "row 2 has 3 cell"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("last", ["Average,9,1", "a,4,7", "c,4,7", ",9,1"])
def test_a_last_row_that_only_looks_like_totals_is_an_item(read, last):
    assert len(read(f"label,x0,x1\na,1,2\nb,3,5\n{last}\n")) == 3


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(header=False),
        FRAME.assign(X=range(1, 10)).to_csv(index=False),
        FRAME.assign(**dict.fromkeys(["Unnamed: 0.1", "level_0", "PassengerId"], range(9, 0, -1))).to_csv(),
        pd.DataFrame({"v": [list(row) for row in VECTORS]}).to_csv(),
        pd.DataFrame({"v": VECTORS[:, None].tolist()}).to_csv(),
        FRAME.set_axis(["text", "image", "sound"] * 3).to_csv(header=False),
        FRAME.set_axis(["target", "decoy", "decoy"] * 3).to_csv(header=False),
    ],
    ids=range(7),
)
def test_just_the_vectors(read, content):
    assert np.array_equal(read(content).vectors, VECTORS)


@pytest.mark.parametrize("delimiter", ", ")
@pytest.mark.parametrize("names", ["x0 x1 x2 label", "label a b c"])
def test_the_header_of_savetxt(tmp_path, delimiter, names):
    np.savetxt(tmp_path / "a.txt", VECTORS, delimiter=delimiter, header=names.replace(" ", delimiter))
    items = fb.io.read(tmp_path / "a.txt")
    assert (items.vectors.shape, len(items.labels)) == ((9, 3), 9)


@pytest.mark.parametrize("delimiter", " \t,")
def test_what_r_writes(read, delimiter):
    lines = ['"label" "V1" "V2"', '"geneA" "a" 0.5 1', '"geneB" NA 1.5 2', '"geneC" "NA" 1e-04 3']
    if delimiter == ",":
        lines[0] = f'"" {lines[0]}'
    items = read("\n".join(lines).replace(" ", delimiter), "a.txt")
    assert (items.ids, items.labels) == (["geneA", "geneB", "geneC"], ["a", None, "NA"])
    assert items.vectors[:, 1].tolist() == [1, 2, 3]


def test_r_tables_without_quotes(read):
    items = read("label\tV1\tV2\n1\ta\t0.5\t1\n2\tNA\t1.5\t4\n")
    assert (items.labels, items.vectors.tolist()) == (["a", "NA"], [[0.5, 1], [1.5, 4]])


def test_an_index_gives_ids_unless_it_is_numbers(tmp_path):
    FRAME.set_axis(list("rstuvwxyz")).to_parquet(tmp_path / "a.parq")
    assert fb.io.read(tmp_path / "a.parq").ids == list("rstuvwxyz")
    FRAME[::-1].to_csv(tmp_path / "a.csv", quoting=csv.QUOTE_NONNUMERIC)
    assert fb.io.read(tmp_path / "a.csv").ids[0].startswith("a:0:")


@pytest.mark.parametrize("counts", ["", "9 4\n"])
def test_word_vectors(read, counts):
    words = ["the", ",", '"', "of", "1", "id", "NA", "text", "and"]
    lines = [f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, VECTORS, strict=True)]
    items = read(counts + "".join(lines), "a.txt")
    assert (items.ids, items.vectors.tolist()) == (words, VECTORS.tolist())


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_table_in_one_json_object_is_refused_by_name(read, orient, indent):
    with pytest.raises(ValueError, match='orient="records"'):
        read(FRAME.to_json(orient=orient, indent=indent), "a.json")
