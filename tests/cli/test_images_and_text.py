import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fewbits as fb
from fewbits.collection import add_file, photos

QUICK = ("--features=dct", "--encoder=binary")


@pytest.fixture
def album(ask, make_photos):
    (make_photos("photos") / "level/notes.txt").write_text("x")
    assert ask("add", "album.fewbits", "photos/", *QUICK)["items"] == 6
    return "album.fewbits"


@pytest.mark.parametrize("features", ["dct", "dwt:level=2"])
def test_a_phone_photo_is_turned_upright_before_it_is_classified(ask, make_photos, features):
    ask("add", "a.fewbits", make_photos("photos"), "--features", features)
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.open("photos/upright/0.png").transpose(Image.Transpose.ROTATE_90).resize((300, 200))
    stored.save("phone.JPG", exif=exif)
    stored.save("unmarked.jpg")
    results = ask("classify", "a.fewbits", "phone.JPG", "unmarked.jpg")["results"]
    assert [(each["query"], each["label"]) for each in results] == [
        ("phone.JPG", "upright"),
        ("unmarked.jpg", "level"),
    ]
    assert ask("classify", "a.fewbits", make_photos("test"))["accuracy"] == 1


def test_another_folder_of_the_same_name_overwrites_nothing(album, ask, make_photos):
    assert ask("add", album, make_photos("2024/photos"))["added"] == 6
    assert ask("add", album, "photos")["replaced"] == 6
    assert ask("add", album, "photos/level")["replaced"] == 3
    assert ask("add", album, "2024/photos/level/0.png")["replaced"] == 1
    with fb.Collection.open(album) as collection:
        assert collection.get(["photos/level/0.png", "photos~2/level/0.png"]).labels == [("level",)] * 2


def test_adding_one_class_again_keeps_its_label_despite_subfolders(album, ask):
    Path("photos/level/2024").mkdir()
    Image.open("photos/level/0.png").save("photos/level/2024/new.png")
    ask("add", album, "photos/level")
    assert ask("info", album)["labels"] == {"level": 4, "upright": 3}


def labels_by_id(path):
    with fb.Collection.open(path) as collection:
        (items,) = collection.batches()
    return dict(zip(items.ids, items.labels, strict=True))


def test_one_file_is_one_item_by_whichever_way_it_is_added(ask, make_photos):
    make_photos("project/photos")
    ask("add", "a.fewbits", "project/photos/level", "--label=level", *QUICK)
    assert ask("add", "a.fewbits", "project/photos")["replaced"] == 3
    before = labels_by_id("a.fewbits")
    assert len(before) == 6
    ask("compact", "a.fewbits")
    Path("project").rename("renamed")
    Path("link").symlink_to("renamed/photos")
    for path in ("renamed/photos", "link", "link/level"):
        assert ask("add", "a.fewbits", path)["added"] == 0
        assert labels_by_id("a.fewbits") == before


def test_a_moved_photo_changes_class_and_a_deleted_or_copied_one_stays(album, ask):
    Path("photos/level/0.png").rename("photos/upright/moved.png")
    Path("photos/upright/copy.png").write_bytes(Path("photos/level/1.png").read_bytes())
    Path("photos/level/2.png").unlink()
    ask("add", album, "photos")
    assert ask("info", album)["labels"] == {"level": 2, "upright": 5}


def test_a_given_label_outlives_an_add_without_one(album, ask, make_photos):
    inbox = make_photos("more") / "level"
    ask("add", album, inbox, "--label=ada")
    ask("add", album, "photos/level/0.png", "--label=ada")
    ask("add", album, inbox)
    ask("add", album, "photos")
    assert ask("info", album)["labels"] == {"ada": 4, "level": 2, "upright": 3}


def test_a_part_whose_subfolders_could_be_the_labels_is_refused(ask, refusal, make_photos):
    make_photos("data/train")
    ask("add", "a.fewbits", "data", *QUICK)
    assert "first delete the items of data" in refusal("add", "a.fewbits", "data/train")
    ask("delete", "a.fewbits", "--label=train")
    ask("add", "a.fewbits", "data/train")
    assert ask("info", "a.fewbits")["labels"] == {"level": 3, "upright": 3}


def test_two_folders_of_one_name_can_be_added_at_once(album, ask, make_photos, monkeypatch):
    def overtaken(image):
        with fb.Collection.open(album) as other:
            add_file(other, make_photos("two/DCIM"), label="two")
        return identify(image)

    identify, calls = photos._identify, iter([overtaken])
    monkeypatch.setattr(photos, "_identify", lambda image: next(calls, identify)(image))
    ask("add", album, make_photos("one/DCIM"), "--label=one")
    assert ask("info", album)["labels"] == {"level": 3, "upright": 3, "one": 6, "two": 6}


def test_compaction_erases_the_name_and_path_of_a_deleted_photo(album, ask):
    Image.open("photos/level/0.png").save("ada-lovelace.png")
    ask("add", album, "ada-lovelace.png", "--label=ada")
    ask("delete", album, "--label=ada")
    ask("compact", album)
    assert b"lovelace" not in Path(album).read_bytes()


def test_a_damaged_photo_is_named_and_nothing_is_kept(album, ask, run, make_photos):
    (make_photos("more") / "upright/9.jpg").write_text("x")
    status, _, err = run("add", album, "more")
    assert (status, "more/upright/9.jpg" in err) == (2, True)
    assert ask("info", album)["n_items"] == 6


def test_inputs_of_the_wrong_kind_are_refused(album, shop, refusal):
    assert "pass --features cnn" in refusal("add", "b.fewbits", "photos")
    assert "holds images, but the collection takes vectors" in refusal("search", shop, "photos")
    assert "holds vectors, but the collection takes images" in refusal(
        "search", album, "items.csv", "--vector-columns=*h*"
    )
    assert "takes images" in refusal("search", album, "--text", "stripes")
    assert "added from files" in refusal("search", shop, "items.csv", "--sheet", "a.png")


def test_a_contact_sheet_shows_the_hits_in_order(album, ask, run):
    Path("photos/level/1.png").unlink()
    hits = ask("search", album, "photos/level/0.png", "-k", "3", "--sheet", "a.png")["results"][0]["hits"]
    sheet = np.asarray(Image.open("a.png").convert("L")).astype(int)
    tiles = [sheet[10:138, left : left + 128] for left in (10, 158, 296, 434)]
    assert np.array_equal(tiles[0], tiles[1])
    for hit, tile in zip(hits, tiles[1:], strict=True):
        assert (np.ptp(tile[:50]) == 0) == (hit["id"] == "photos/level/1.png")
    before = Path("photos/level/0.png").read_bytes()
    assert "already exists" in run("search", album, "photos", "--sheet", "photos/level/0.png")[2]
    assert run("search", album, "photos", "--sheet", "photos/level/0.png", "--overwrite")[0] == 2
    assert Path("photos/level/0.png").read_bytes() == before


def test_a_label_stays_text_in_a_page(album, ask):
    label = '<script>alert("{{ 7 * 7 }}")</script>'
    ask("add", album, "photos/level/0.png", "--label", label)
    ask("search", album, "photos/level/0.png", "-k", "2", "--sheet", "a.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(Path("a.html").read_text())
    assert (tags.count("img"), "script" in tags, label in texts) == (3, False, True)


@pytest.mark.pretrained
def test_tickets_are_classified_by_their_text(ask):
    tickets = {"I lost my card": "cards", "Someone stole my wallet": "cards", "The app will not open": "app"}
    Path("a.jsonl").write_text(
        "\n".join(json.dumps({"body": body, "team": team}) for body, team in tickets.items())
    )
    ask("add", "a.fewbits", "a.jsonl", "--text-column", "body", "--label-column", "team")
    assert ask("classify", "a.fewbits", "--text", "my card is missing")["results"][0]["label"] == "cards"
    assert ask("classify", "a.fewbits", "a.jsonl")["accuracy"] == 1
