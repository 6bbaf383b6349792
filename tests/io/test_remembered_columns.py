"""A later file, read `like` an earlier one."""

import numpy as np
import pytest

import fewbits as fb


@pytest.fixture
def read_after(tmp_path):
    def read_after(earlier, later, first_options=None, **options):
        (tmp_path / "earlier.csv").write_text(earlier)
        (tmp_path / "later.csv").write_text(later)
        like = fb.io.read_batches(tmp_path / "earlier.csv", **first_options or {}).columns
        return fb.io.read(tmp_path / "later.csv", like=like, **options)

    return read_after


EARLIER = "sku,team,category,x0,x1\na,red,hats,1,5\n"
NAMED = {"id_column": "sku", "label_column": "team"}


@pytest.mark.parametrize("later", ["sku,category,x0,x1\nb,hats,2,7\n", "x0,x1\n2,7\n", "2,7\n"])
def test_a_column_that_was_passed_over_stays_so(read_after, later):
    items = read_after(EARLIER, later, NAMED)
    assert (items.labels, items.vectors.tolist()) == (None, [[2, 7]])


@pytest.mark.parametrize(("role", "name"), [("id", "id"), ("label", "class")])
def test_a_new_column_takes_a_role_only_when_asked(read_after, role, name):
    later = f"{name},x0,x1\nb,2,7\n"
    with pytest.raises(ValueError, match=f"--{role}-column '{name}'"):
        read_after(EARLIER, later, NAMED)
    assert getattr(read_after(EARLIER, later, NAMED, **{f"{role}_column": name}), f"{role}s") == ["b"]


def test_another_text_column_is_taken_only_if_it_is_alone(read_after):
    assert read_after("body\nhi\n", "text\nho\n", {"text_column": "body"}).inputs == ["ho"]
    with pytest.raises(ValueError, match="--text-column 'text'"):
        read_after("body\nhi\n", "text,title\nho,hum\n", {"text_column": "body"})


def test_a_label_file_is_read_by_the_earlier_column(read_after, tmp_path):
    (tmp_path / "y.csv").write_text("sku,category,team\nb,hats,blue\n")
    assert read_after(EARLIER, "sku,x0,x1\nb,2,7\n", NAMED, labels=tmp_path / "y.csv").labels == ["blue"]
    assert fb.io.read_batches(tmp_path / "later.csv", labels=tmp_path / "y.csv").columns["label"] is None


def test_no_column_is_remembered_too(read_after, tmp_path):
    content = "id,x0,x1\n1,2,7\n"
    assert read_after(content, content, {"id_column": ""}).ids[0].startswith("later:0:")
    assert read_after(content, content, {"id_column": ""}, id_column="id").ids == ["1"]
    np.savez(tmp_path / "a.npz", X=np.eye(2), ids=["a", "b"])
    assert fb.io.read_batches(tmp_path / "a.npz", id_column="").columns == {"id": ""}


def test_vectors_under_other_names_need_an_order_of_their_own(read_after):
    earlier = "height,weight\n1,5\n"
    with pytest.raises(ValueError, match=r"'Weight \(kg\)'.*--vector-columns"):
        read_after(earlier, "Weight (kg),Height (cm)\n7,2\n")
    with pytest.raises(ValueError, match="--vector-columns"):
        read_after('title,body\n"[1,5]","[2,7]"\n', 'body\n"[2,7]"\n', {"vector_columns": "title"})
    for later in ("e0,e1\n2,7\n", "2,7\n", 'v\n"[2,7]"\n'):
        assert read_after(earlier, later).vectors.tolist() == [[2, 7]]
    assert read_after("0,1\n1,5\n", "2,7\n").vectors.tolist() == [[2, 7]]


def test_row_names_do_not_make_a_later_index_into_ids(read_after):
    assert read_after(",x0,x1\ngeneA,1,5\n", ",x0,x1\n0,2,7\n").ids[0].startswith("later:0:")
