import numpy as np
import pytest
from PIL import ExifTags, Image

from fewbits.features.images import image_suffixes, open_image


def test_a_phone_photo_is_turned_upright(tmp_path):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "photo.jpg", exif=exif)
    with Image.open(tmp_path / "photo.jpg") as opened:
        for source in (tmp_path / "photo.jpg", str(tmp_path / "photo.jpg"), opened):
            np.testing.assert_allclose(np.asarray(open_image(source), float), upright, atol=8)
        assert opened.size == (64, 32)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("1", 1, ".png", 255),
        ("L", 100, ".pgm", 100),
        ("LA", (0, 0), ".png", 255),
        ("I;16", 100 * 257, ".png", 100),
        ("I;16", 100 * 257, ".pgm", 100),
        ("F", 0.2, ".tif", 51),
        ("P", (10, 20, 30), ".gif", (10, 20, 30)),
        ("RGBA", (0, 0, 0, 0), ".png", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), ".tif", (0, 255, 255)),
    ],
)
def test_every_mode_gives_what_a_viewer_shows(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (4, 4), colour).save(tmp_path / f"image{suffix}")
    assert open_image(tmp_path / f"image{suffix}").getpixel((1, 1)) == expected
    assert suffix in image_suffixes()


def test_a_large_jpeg_decodes_small(tmp_path):
    Image.new("RGB", (2000, 1600)).save(tmp_path / "large.jpg")
    assert open_image(tmp_path / "large.jpg", fit_within=100).size == (250, 200)


def test_errors_name_the_file(tmp_path, rng, monkeypatch):
    Image.fromarray(rng.integers(0, 256, (64, 64), np.uint8)).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:2000])
    (tmp_path / "notes.png").write_text("not an image")
    for name in ("cut.png", "notes.png", "missing.png"):
        with pytest.raises((ValueError, FileNotFoundError), match=name):
            open_image(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(ValueError, match=r"whole\.png.*exceeds limit"):
        open_image(tmp_path / "whole.png")


def test_floats_past_1_are_refused_rather_than_clipped():
    with pytest.raises(ValueError, match="from 0 to 1, got 200"):
        open_image(np.full((4, 4), 200.0))
