import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ask(run):
    """Run a command that must succeed, and return its JSON."""

    def ask(*arguments):
        status, out, err = run(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return ask


@pytest.fixture
def refusal(run):
    """Run a command that must fail as a user's mistake, and return its one line."""

    def refusal(*arguments):
        status, out, err = run(*arguments)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

    return refusal


@pytest.fixture
def shop(ask, tmp_path):
    rows = ["sku,kind,height,width", "007,shoes,9,1", "7,shoes,8,2", "cap,hats,1,9", "fez,hats,2,7"]
    (tmp_path / "items.csv").write_text("\n".join(rows))
    ask("add", "shop.fewbits", "items.csv", "--id-column", "sku", "--label-column", "kind")
    return "shop.fewbits"


@pytest.fixture
def make_photos(tmp_path, rng):
    """Write a folder with three photos for each class, of stripes that run in the class's own direction."""

    def make_photos(name):
        stripes = np.tile(128 + 100 * np.sin(np.arange(32) / 2), (32, 1))
        for label, pixels in (("upright", stripes), ("level", stripes.T)):
            (tmp_path / name / label).mkdir(parents=True)
            for number, (mode, size) in enumerate([("RGB", (32, 32)), ("P", (64, 48)), ("LA", (40, 40))]):
                image = Image.fromarray((pixels + rng.normal(0, 5, pixels.shape)).astype(np.uint8))
                image.resize(size).convert(mode).save(tmp_path / name / label / f"{number}.png")
        return tmp_path / name

    return make_photos
