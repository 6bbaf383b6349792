import numpy as np
import pytest
from PIL import Image

import fewbits as fb


@pytest.fixture
def photos(tmp_path):
    for name in ("cat/1.JPG", "cat/2020/2.png", "dog/3.webp", "loose.png", "dog/.hidden.png", ".cache/4.png"):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(path)
    for name in ("cat/notes.txt", "cat/._1.JPG", "dog/Thumbs.db"):
        (tmp_path / "photos" / name).write_text("x")
    (tmp_path / "photos/cat/loop").symlink_to(tmp_path / "photos")
    return tmp_path / "photos"


def test_a_subfolder_is_a_class_and_stray_files_are_skipped(photos):
    items = fb.io.read(photos)
    assert items.ids == ["photos/cat/1.JPG", "photos/cat/2020/2.png", "photos/dog/3.webp", "photos/loose.png"]
    assert items.labels == ["cat", "cat", "dog", None]
    assert items.inputs[0] == photos / "cat/1.JPG"
    assert fb.io.read_batches(photos).notes == ["Skipped 1 file(s) that are not images: 'cat/notes.txt'."]
    assert fb.io.read(photos / "loose.png").ids == ["loose.png"]


def test_a_folder_without_images_says_what_it_holds(tmp_path):
    (tmp_path / "IMG_1.HEIC").write_text("x")
    with pytest.raises(ValueError, match=r"no images.*export them as JPEG"):
        fb.io.read(tmp_path)


def test_images_take_labels_by_file_name(photos, tmp_path):
    table = "Filename;breed\ndog\\3.webp;pug\n1.JPG;manx\n2;rex\n2;old\nloose.png;\n"
    (tmp_path / "breeds.csv").write_text(table)
    assert fb.io.read(photos, labels=tmp_path / "breeds.csv").labels == ["manx", ("rex", "old"), "pug", None]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("y.txt", "007\n7\n1\n", {}),
        ("y.csv", "Label\r\n007\r\n7\r\n1", {}),
        ("y.csv", "kind\n007\n7\n1\n", {"label_column": "kind"}),
        ("y.csv", ",0\n0,007\n1,7\n2,1\n", {}),
        ("y.csv", "kind;note\n007;a\n7;b\n1;c\n", {"label_column": "kind"}),
        ("y.csv", "id,label\nc,1\na,007\nz,9\nb,7\n", {}),
        ("y.jsonl", '{"label": "007"}\n{"label": 7}\n{"label": 1.0}\n', {}),
    ],
)
def test_labels_from_a_second_file(tmp_path, name, content, options):
    np.savez(tmp_path / "x.npz", X=np.eye(3), ids=["a", "b", "c"], y=[0, 0, 0])
    (tmp_path / name).write_text(content)
    assert fb.io.read(tmp_path / "x.npz", labels=tmp_path / name, **options).labels == ["007", "7", "1"]


def test_bare_vectors_take_their_ids_from_the_second_file_too(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(2))
    (tmp_path / "y.csv").write_text("sku,kind\n007,shoes\n7,hats\n")
    items = fb.io.read(tmp_path / "x.npy", labels=tmp_path / "y.csv", id_column="sku")
    assert (items.ids, items.labels) == (["007", "7"], ["shoes", "hats"])


def test_labels_from_an_array_and_from_lines_with_commas(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(2))
    np.save(tmp_path / "y.npy", [[3.0], [-1.0]])
    np.savetxt(tmp_path / "y.txt", [3, -1])
    (tmp_path / "names.txt").write_text("tench, Tinca\ngoldfish, Carassius\n")
    assert fb.io.read(tmp_path / "x.npy", labels=tmp_path / "y.npy").labels == ["3", "-1"]
    assert fb.io.read(tmp_path / "x.npy", labels=tmp_path / "y.txt").labels == ["3", "-1"]
    assert fb.io.read(tmp_path / "x.npy", labels=tmp_path / "names.txt").labels[0] == "tench, Tinca"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\n", "3 rows, but y.csv has labels for 2"),
        ("a\nb\na\nb\n", "3 rows, but y.csv has labels for 4; if its first line is a heading"),
        ("id,label\na,1\nb,2\n", "y.csv has no row for 'c'"),
        ("p,q\na,1\nb,2\nc,3\n", "--label-column"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, content, message):
    np.savez(tmp_path / "x.npz", X=np.eye(3), ids=["a", "b", "c"])
    (tmp_path / "y.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        fb.io.read(tmp_path / "x.npz", labels=tmp_path / "y.csv")


@pytest.mark.parametrize(("key", "options"), [("sku", {"like": {"id": "sku"}}), ("id", {"id_column": "sku"})])
def test_labels_in_another_order_go_by_id_under_any_known_name(tmp_path, key, options):
    (tmp_path / "x.csv").write_text("sku,x0,x1\na,1,2\nb,3,5\n")
    (tmp_path / "y.csv").write_text(f"{key},label\nb,hats\na,shoes\n")
    assert fb.io.read(tmp_path / "x.csv", labels=tmp_path / "y.csv", **options).labels == ["shoes", "hats"]


def test_labels_that_might_have_gone_by_id_say_so(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(2))
    (tmp_path / "y.csv").write_text("item,label\nb,hats\na,shoes\n")
    assert (
        "To match them by 'item'"
        in fb.io.read_batches(tmp_path / "x.npy", labels=tmp_path / "y.csv").notes[0]
    )
    (tmp_path / "y.txt").write_text("007\tshoes\n7\thats\n")
    with pytest.raises(ValueError, match="--label-column"):
        fb.io.read(tmp_path / "x.npy", labels=tmp_path / "y.txt")


def test_images_never_take_labels_in_order(photos, tmp_path):
    (tmp_path / "y.csv").write_text("photo,label\nloose,d\n3,c\n2,b\n1,a\n")
    with pytest.raises(ValueError, match="a folder has no order"):
        fb.io.read(photos, labels=tmp_path / "y.csv")
    assert fb.io.read(photos, labels=tmp_path / "y.csv", id_column="photo").labels == list("abcd")


def test_classes_that_all_lie_deeper_are_pointed_out(tmp_path):
    (tmp_path / "train/cat").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(tmp_path / "train/cat/1.png")
    assert "first subfolders, 'train'" in fb.io.read_batches(tmp_path).notes[0]


def test_a_folder_is_no_label_file_and_text_marks_no_test_rows(photos, tmp_path):
    np.savez(tmp_path / "x.npz", X=np.eye(2), is_test=["no", "yes"])
    with pytest.raises(ValueError, match="not a folder"):
        fb.io.read(tmp_path / "x.npz", labels=photos)
    with pytest.raises(ValueError, match="'is_test' must hold booleans"):
        fb.io.read(tmp_path / "x.npz")


@pytest.mark.parametrize("prefix", ["{root}/photos", "{root.name}/photos", "C:\\elsewhere\\photos"])
def test_paths_in_a_label_file_may_start_further_up(photos, tmp_path, prefix):
    names = ["cat/1.JPG", "cat/2020/2.png", "dog/3.webp", "loose.png"]
    rows = [
        f"{prefix.format(root=tmp_path)}/{name},{label}" for name, label in zip(names, "abcd", strict=True)
    ]
    (tmp_path / "y.csv").write_text("\n".join(["path,label", "other/cat/1.JPG,z", *rows]))
    assert fb.io.read(photos, labels=tmp_path / "y.csv").labels == list("abcd")


@pytest.mark.parametrize("header", ["", "label\n"])
def test_empty_quotes_in_a_list_of_labels_mean_none(tmp_path, header):
    np.save(tmp_path / "x.npy", np.eye(4))
    (tmp_path / "y.csv").write_text(header + '""\n1.0\n\n2.0\n""\n')
    assert fb.io.read(tmp_path / "x.npy", labels=tmp_path / "y.csv").labels == [None, "1", "2", None]


def test_row_names_match_labels_to_items(tmp_path):
    (tmp_path / "x.csv").write_text(",x0,x1\ngeneA,1,2\ngeneB,3,5\n")
    (tmp_path / "y.csv").write_text(",label\ngeneB,b\ngeneA,a\n")
    assert fb.io.read(tmp_path / "x.csv", labels=tmp_path / "y.csv").labels == ["a", "b"]
