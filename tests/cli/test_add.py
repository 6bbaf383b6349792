from pathlib import Path

import numpy as np
import pytest
from sample_files import IDS, LABELS, VECTORS, WRITERS

import fewbits as fb
from fewbits.collection import add_file


def contents(path):
    with fb.Collection.open(path) as collection:
        (items,) = collection.batches(vectors=True)
    return items


def test_every_format_gives_the_same_collection(ask):
    codes = []
    for name, write in WRITERS.items():
        options = [f"--{option}={value}" for option, value in write(Path(name)).items()]
        ask("add", f"{name}.fewbits", name, *options)
        items = contents(f"{name}.fewbits")
        assert np.array_equal(items.vectors, VECTORS), name
        assert items.labels == [(label,) for label in LABELS], name
        assert options or items.ids == IDS, name
        codes.append(items.codes)
    assert all(np.array_equal(other, codes[0]) for other in codes)


def test_a_second_file_of_the_same_name_without_ids_overwrites_nothing(ask):
    for vectors, expected in ((VECTORS[:6], (6, 0, 6)), (VECTORS[6:], (6, 0, 12)), (VECTORS[:6], (0, 6, 12))):
        np.save("today.npy", vectors)
        result = ask("add", "a.fewbits", "today.npy")
        assert (result["added"], result["replaced"], result["items"]) == expected


def test_a_later_file_needs_no_options_and_may_reorder_its_columns(shop, ask, run, refusal):
    Path("more.csv").write_text("Width;KIND;sku;height\n3;Hats.;bowler;1\n2;boots;007;9\n")
    status, out, err = run("add", shop, "more.csv")
    assert (status, out) == (0, "Added 1 item and replaced 1. shop.fewbits holds 5 items in 4 classes.\n")
    assert "'hats', 'Hats.' look alike" in err or "'Hats.', 'hats' look alike" in err
    with fb.Collection.open(shop) as collection:
        assert collection.get(["bowler"]).vectors.tolist() == [[1, 3]]
    Path("less.csv").write_text("sku,height,depth\nx,1,2\n")
    assert "lacks 'width'" in refusal("add", shop, "less.csv")


@pytest.mark.parametrize(
    ("last_row", "message"),
    [("z,hats,1,oops", "row 52, column 'width'"), ("n0,hats,1,2", "'n0' is given twice")],
)
def test_a_fault_in_the_last_batch_keeps_no_part_of_the_file(shop, refusal, monkeypatch, last_row, message):
    monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", 100)
    rows = ["sku,kind,height,width", *(f"n{row},hats,1,{row}" for row in range(50)), last_row]
    Path("bad.csv").write_text("\n".join(rows))
    assert message in refusal("add", shop, "bad.csv")
    assert contents(shop).ids == ["007", "7", "cap", "fez"]
    options = ("--id-column=sku", "--vector-columns=height,width")
    assert message in refusal("add", "new.fewbits", "bad.csv", *options)
    assert sorted(path.name for path in Path().iterdir()) == ["bad.csv", "items.csv", shop]


def test_swapped_arguments_harm_nothing(shop, refusal):
    before = Path("items.csv").read_bytes()
    assert "items.csv" in refusal("add", "items.csv", shop)
    assert "named like a data file" in refusal("add", "typo.csv", "items.csv")
    assert Path("items.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--bits=96"], (96, "binary")),
        (["--encoder=dsboh:memory=all", "--bits=16"], (16, "binary")),
        (["--encoder=LSH", "--bits=24"], (24, "binary")),
        (["--encoder=ternary:density=0.5"], (5, "ternary")),
        (["--encoder=ternary", "--bits=3"], (3, "ternary")),
    ],
)
def test_the_encoder_is_chosen_once(ask, refusal, options, expected):
    np.savez("a.npz", X=VECTORS, y=LABELS)
    ask("add", "a.fewbits", "a.npz", *options)
    assert ask("add", "a.fewbits", "a.npz", *options)["replaced"] == 12
    facts = ask("info", "a.fewbits")
    assert (facts["n_bits"], facts["kind"]) == expected
    assert "not created with this --bits" in refusal("add", "a.fewbits", "a.npz", "--bits=8")


def test_codes_only_with_a_saved_encoder(ask):
    np.save("a.npy", VECTORS)
    fb.save(fb.OnlineHasher(64, random_state=0).fit(VECTORS), "encoder.npz")
    ask("add", "a.fewbits", "a.npy", "--encoder=encoder.npz", "--codes-only", "--label=all")
    facts = ask("info", "a.fewbits")
    assert (facts["keep_vectors"], facts["labels"]) == (False, {"all": 12})


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--encoder=pq", "unknown encoder 'pq'"),
        ("--encoder=ternary:dens=1", "'dens'"),
        ("--bits=0", "n_bits"),
        ("--codes-only", "saved encoder"),
        ("--features=sift", "'dct', 'dwt'"),
        ("--features=dct", "takes images, but the input holds vectors"),
        ("--split=test", "marks no test rows"),
        ("--bits=many", "--bits"),
        ("--nonsense", "--nonsense"),
    ],
)
def test_a_bad_option_creates_nothing(refusal, option, message):
    np.save("a.npy", VECTORS)
    assert message in refusal("add", "a.fewbits", "a.npy", option)
    assert [path.name for path in Path().iterdir()] == ["a.npy"]


def test_add_file_from_python(shop):
    Path("more.csv").write_text("sku,width,height\nnew,5,4\n")
    with fb.Collection.open(shop) as collection:
        assert list(add_file(collection, "more.csv", label="bags").ids) == ["new"]
        item = collection.get(["new"])
    assert (item.vectors.tolist(), item.labels) == ([[4, 5]], [("bags",)])


def test_the_label_separator_is_remembered(ask):
    Path("a.csv").write_text("id,label,x0,x1\n1,a|b,1,2\n2,b,3,1\n")
    Path("b.csv").write_text("id,label,x0,x1\n3,a|b,5,2\n")
    ask("add", "a.fewbits", "a.csv", "--label-separator", "|")
    ask("add", "a.fewbits", "b.csv")
    assert ask("info", "a.fewbits")["labels"] == {"a": 2, "b": 3}


def test_a_file_that_lacks_the_earlier_ids_and_labels_says_so(shop, run):
    Path("more.csv").write_text("code,type,height,width\nboot,shoes,9,2\n")
    status, _, err = run("add", shop, "more.csv")
    assert (status, "no column 'sku'" in err, "no column 'kind'" in err) == (0, True, True)


def test_a_typed_label_is_tidied_like_a_cell(shop, ask, run, refusal):
    assert "blank" in refusal("add", shop, "items.csv", "--label", " ")
    ask("add", shop, "items.csv", "--label", " cafe\u0301 ")
    assert ask("info", shop)["labels"] == {"café": 4}
    assert "No item has the label 'Café'" in run("delete", shop, "--label", "Café")[2]
    assert ask("delete", shop, "--label", "cafe\u0301")["deleted"] == 4


def test_a_stale_journal_is_not_played_into_a_new_collection(shop, refusal):
    Path("new.fewbits-journal").write_bytes(b"left behind")
    assert "earlier collection" in refusal("add", "new.fewbits", "items.csv", "--id-column=sku")
    assert "earlier collection" in refusal("backup", shop, "new.fewbits")
    assert not Path("new.fewbits").exists()


def test_a_first_add_joins_a_collection_that_appeared_meanwhile(shop, ask, monkeypatch):
    def overtaken(*arguments, **options):
        monkeypatch.setattr("fewbits.collection.add_file", add_file)
        Path(shop).rename("new.fewbits")
        return add_file(*arguments, **options)

    monkeypatch.setattr("fewbits.collection.add_file", overtaken)
    np.save("more.npy", np.eye(2))
    result = ask("add", "new.fewbits", "more.npy")
    assert (result["items"], result["created"]) == (6, False)


def test_a_later_add_may_spell_out_the_defaults(shop, ask, refusal):
    ask("add", shop, "items.csv", "--encoder=online", "--bits=256")
    assert "not created with this --encoder" in refusal("add", shop, "items.csv", "--encoder=itq")


def test_an_odd_file_does_not_change_the_remembered_columns(shop, ask):
    Path("odd.csv").write_text("sku,kind,x0,x1\nodd,bags,1,2\n")
    ask("add", shop, "odd.csv")
    Path("more.csv").write_text("sku,kind,width,height\nboot,shoes,2,9\n")
    ask("add", shop, "more.csv")
    items = contents(shop)
    assert (items.ids[-1], items.labels[-1], items.vectors[-1].tolist()) == ("boot", ("shoes",), [9, 2])


def test_having_no_id_column_is_remembered(ask):
    Path("a.csv").write_text("id,x0,x1\n1,1,2\n1,3,1\n")
    Path("b.csv").write_text("id,x0,x1\n1,5,2\n1,3,7\n")
    ask("add", "a.fewbits", "a.csv", "--id-column=")
    assert ask("add", "a.fewbits", "b.csv")["items"] == 4
