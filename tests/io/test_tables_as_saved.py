"""Text tables as people, Windows and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest

import fewbits as fb

CLEAN = "sku,kind,x0,x1\n007,café,1.5,-2\n7,hats,0.25,1234.5\nNA,café,3,4\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
OPTIONS = {"id_column": "sku", "label_column": "kind"}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return fb.io.read(tmp_path / "a.csv", **options)

    return read


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Stock, spring\n\n" + CLEAN,
    "padded title": "Stock,,,\nExported:,2024,,\n,,,\n" + CLEAN,
    "group names": "item,item,vector,vector\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "header case": CLEAN.replace("sku,kind,x0", "SKU , Kind,X0"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",café,", ', "café",'),
    "all quoted": "".join('"' + line.replace(",", '","') + '" \n' for line in CLEAN.splitlines()),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": CLEAN.replace("\n", ",\n").replace("x1,", "x1"),
    "columns reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "more columns": CLEAN.replace("\n", ",9,note\n").replace("x1,9", "x1,price"),
    "accent stored apart": CLEAN.replace("é", "e\u0301", 1),
    "typographic numbers": CLEAN.replace("-2", "\u22122").replace(",3,", ",\uff13,").replace("1.5", "+15E-1"),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("size", [1, 1 << 23])
def test_the_clean_result(read, name, size, monkeypatch):
    monkeypatch.setattr("fewbits.io.delimited.read_head", lambda file: file.readlines(max(size, 70)))
    monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", size)
    items = read(SAME[name], **OPTIONS)
    assert items.ids == ["007", "7", "NA"]
    assert items.labels == ["café", "hats", "café"]
    assert items.vectors.tolist() == [[1.5, -2], [0.25, 1234.5], [3, 4]]


@pytest.mark.parametrize("chunk", [40, 1 << 23])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n  \nb,hats,1,n/a\n", "row 7, column 'x1': 'n/a' is not a finite number"),
        (CLEAN + 'b,"two\nlines",1,2\nc,hats,,2\n', "row 6, column 'x0': a number is missing"),
        (CLEAN + "b,hats,inf,2\n", "row 5, column 'x0': 'inf'"),
        (CLEAN + "b,hats,1e39,2\n", "row 5, column 'x0': '1e.?39'"),
        (CLEAN + " ,hats,1,2\n", "row 5, column 'sku': it is blank"),
        (CLEAN + "b,hats,1\n", "row 5 has 3 cell"),
        (CLEAN + "b,hats,1,5,2\n", "row 5 has 5 cell"),
        (CLEAN + 'b,"hats,1,2\nc,"caps",3,4\n', "row 5 has a stray or unclosed quote"),
        (CLEAN + 'b,hats,"1,234",2\n', "row 5, column 'x0'.*--decimal"),
        (CLEAN + "Total,,4.75,1236.5\n", "row 5 is a row of totals"),
        (EUROPEAN + "b;hats;1.5;2\n", "row 5, column 'x0': '1.5' has another decimal mark"),
        (CLEAN.replace("1.5", "#DIV/0!"), "row 2, column 'x0': '#DIV/0!'"),
        (CLEAN.replace("sku", "code"), "nothing named 'sku', only 'code', 'kind'"),
        (CLEAN.replace("x1", "x0"), "2 columns are named 'x0'"),
        ("sku,kind,x0,x1\n", "no rows"),
        ("", "empty"),
        (" \n\n", "empty"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_a_fault_is_named(read, monkeypatch, chunk, content, message):
    monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", chunk)
    with pytest.raises(ValueError, match=f"a.csv: .*{message}"):
        read(content, **OPTIONS)


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_decimals_or_thousands_is_asked_and_not_guessed(read, mark, other):
    content = f"a;b\n1{mark}234;5\n"
    with pytest.raises(ValueError, match=r"row 2, column 'a'.*--decimal"):
        read(content)
    assert read(content, decimal=mark).vectors[0, 0] == np.float32(1.234)
    assert read(content, decimal=other).vectors[0, 0] == 1234


def test_other_encodings_take_an_option(read, monkeypatch):
    content = "text,label\n" + "моя карта," + "обувь"
    assert read(content.encode("cp1251"), encoding="cp1251").labels == ["обувь"]
    assert read(content.encode("utf-8-sig"), encoding="utf-8").labels == ["обувь"]
    with pytest.raises(ValueError, match="no encoding named 'klingon'"):
        read(content, encoding="klingon")
    monkeypatch.setattr("fewbits.io.text_files._SAMPLE_BYTES", 10)
    assert read(content).labels == ["обувь"]
    with pytest.raises(ValueError, match="--encoding"):
        read(content.encode("cp1251"))


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_what_pandas_writes(read, rng, index, header):
    vectors = rng.normal(size=(4, 12)).astype(np.float32)
    content = pd.DataFrame(vectors).to_csv(index=index and header, header=header)
    assert np.array_equal(read(content).vectors, vectors)


def test_arrays_printed_into_cells(read):
    content = pd.DataFrame({"v": [np.arange(40.0), np.ones(40)]}).to_csv()
    assert read(content).vectors.tolist() == [list(range(40)), [1] * 40]
    with pytest.raises(ValueError, match=r"row 2, column 'v'.*'\.\.\.'"):
        read(pd.DataFrame({"v": [np.ones(2000)]}).to_csv())


def test_a_vector_longer_than_the_usual_limit_of_a_cell(read):
    assert read(f'v\n"{[0.123456789] * 20_000}"\n').vectors.shape == (1, 20_000)


def test_without_a_header_columns_go_by_number(read):
    items = read("5.1,3.5,setosa\n4.9,3,virginica\n", label_column="3")
    assert (items.labels, items.vectors.shape) == (["setosa", "virginica"], (2, 2))
    assert read("0,1,2\n5,5,5\n", header=False).vectors.tolist() == [[0, 1, 2], [5, 5, 5]]
    assert read("lost,a\nfound,b\n", header=False, text_column="1").inputs == ["lost", "found"]


def test_a_cell_that_reads_like_a_name_does_not_become_the_header(read):
    items = read("body,team\nhello,text\nbye,sales\n", text_column="body", label_column="team")
    assert items.labels == ["text", "sales"]
    assert read("a,b,kind\n1,2,label\n3,4,x\n").vectors.tolist() == [[1, 2], [3, 4]]


def test_which_columns_are_the_vectors(read, tmp_path):
    content = "user_id,name,height,weight\n1,Ada,1.7,60\n2,Bo,1.8,80\n"
    assert read(content).vectors[:, 1].tolist() == [60, 80]
    (note,) = fb.io.read_batches(tmp_path / "a.csv").notes
    assert note == "Took vectors from 'height', 'weight', and left out 'user_id', 'name'."
    assert read(content, vector_columns="Weight,user id").vectors.tolist() == [[60, 1], [80, 2]]
    assert read("e10,f1,e9\n1,2,3\n", vector_columns="e*").vectors.tolist() == [[3, 1]]
    with pytest.raises(ValueError, match="row 2, column 'b': '12 kg'"):
        read("a,b,c\n1,12 kg,2\n")


def test_a_later_file_is_read_like_an_earlier_one(read):
    like = {"id": "sku", "label": "kind", "vectors": ["height", "weight"]}
    items = read("Weight,SKU,age,height\n60,007,30,2\n", like=like)
    assert (items.ids, items.labels, items.vectors.tolist()) == (["007"], None, [[2, 60]])
    with pytest.raises(ValueError, match="lacks 'weight'"):
        read("height,age\n2,30\n", like=like)


def test_text_keeps_its_quotes_commas_and_lines(read):
    items = read('text,category\n"a, ""b""\r\nc",x|y\n5" disk; \x1b[0m,\n', label_separator="|")
    assert items.inputs == ['a, "b"\nc', '5" disk; \x1b[0m']
    assert items.labels == [("x", "y"), None]
    with pytest.raises(ValueError, match="--features text"):
        _ = items.vectors


def test_one_column_of_text_is_not_cut_at_its_marks(read):
    texts = ["Hello, where is it?", "Lost; help", "Thanks", "One, two, three"]
    assert read("\n".join(["text", *texts])).inputs == texts


@pytest.mark.parametrize("cell", ['"[0,5; 1,5; 2; -3,25]"', "0,5 1,5 2 -3,25", '"[0.5,1.5, 2 , -3.25]"'])
def test_commas_in_a_list_are_decimal_marks_where_something_else_divides_it(read, cell):
    assert read(f"id\tv\na\t{cell}\n").vectors.tolist() == [[0.5, 1.5, 2, -3.25]]


def test_the_second_header_of_joined_files_is_not_an_item(read):
    items = read("text,label\nhi,a\n\ufefftext,label\nho,label\n")
    assert (items.inputs, items.labels) == (["hi", "ho"], ["a", "label"])
    assert read(CLEAN + CLEAN, **OPTIONS).ids == ["007", "7", "NA"] * 2


def test_a_target_column_is_no_part_of_the_vectors(read):
    items = read("height,width,target\n1.5,2,0\n3,4.5,1\n")
    assert (items.labels, items.vectors.tolist()) == (["0", "1"], [[1.5, 2], [3, 4.5]])


def test_longer_vectors_are_not_cut_to_the_earlier_length(read, tmp_path):
    content = "x0,x1,x2\n1,5,3\n"
    with pytest.raises(ValueError, match="it has 'x2', which the earlier vectors lack"):
        read(content, like={"vectors": ["x0", "x1"]})
    chosen = fb.io.read_batches(tmp_path / "a.csv", vector_columns="x0,x1").columns
    assert read(content, like=chosen).vectors.tolist() == [[1, 5]]


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.txt", "Body\n"), ("a.csv", "body\n")])
def test_later_texts_may_come_one_a_line(tmp_path, name, header):
    texts = ["hi, there", "my card is lost", "so, what"]
    (tmp_path / name).write_text(header + "\n".join(texts))
    assert fb.io.read(tmp_path / name, like={"text": "body"}).inputs == texts


def test_bare_decimal_commas_do_not_turn_the_header_into_a_title(read):
    with pytest.raises(ValueError, match="row 2 has 4 cell"):
        read("x0,x1\n1,5,2,5\n3,5,4,5\n")


def test_lists_of_labels_as_pandas_writes_them(read):
    labels = [["a, b", "it's"], np.array(["c", "d"]), ["e"], [], "[f]"]
    content = pd.DataFrame({"text": list("vwxyz"), "label": labels}).to_csv()
    assert read(content).labels == [("a, b", "it's"), ("c", "d"), "e", None, "[f]"]
