"""Images in all their forms: arrays, PIL images and files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from fewbits.validation import check_integer

Images = Sequence[Any] | NDArray[Any]

_MAX_SIDE = 4096
_CHANNELS = (1, 3, 4)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Pillow reads many more, but those are videos, data files or, for EPS, programs.
_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")


@cache
def _formats_by_suffix() -> dict[str, str]:
    return {suffix: name for suffix, name in Image.registered_extensions().items() if name in _FORMATS}


def image_suffixes() -> frozenset[str]:
    """The lower-case endings, such as ".jpg", of the files that `open_image` reads."""
    return frozenset(_formats_by_suffix())


def check_size(size: Any) -> tuple[int, int]:
    """(height, width) from a pair, or from one number for a square."""
    height, width = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    return check_integer("size", height, maximum=_MAX_SIDE), check_integer("size", width, maximum=_MAX_SIDE)


def as_images(X: Any) -> Images:
    """`X` as something that holds one image at each index. No file is opened."""
    if isinstance(X, str | os.PathLike | Image.Image):
        return [X]
    if hasattr(X, "__array__"):
        array = np.asarray(X)
        if array.dtype.kind in "OU" and array.size == len(np.atleast_1d(array)):  # A column of paths.
            return array.ravel().tolist()
        if array.ndim not in (3, 4):
            raise ValueError(
                f"an array of images has shape (n, height, width) or (n, height, width, channels), got "
                f"{array.shape}; reshape flattened rows, and put one grey image in a list"
            )
        return array[None] if array.ndim == 3 and array.shape[2] in (3, 4) else array
    if isinstance(X, bytes | dict | set) or not isinstance(X, Iterable):
        raise ValueError(f"images must be a sequence of arrays, PIL images or paths, got {type(X).__name__}")
    return X if isinstance(X, Sequence) else list(X)


@contextmanager
def naming_image(number: int) -> Iterator[None]:
    """Say which image of a batch an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"image {number}: {error}") from None


def open_image(source: Any, fit_within: int | None = None) -> Image.Image:
    """An upright image in mode L or RGB, from a path, a PIL image or an array.

    Transparent parts become white. An array holds integers from 0 to 255, uint16, or floats from 0 to 1.
    With `fit_within`, a large JPEG decodes faster and smaller, to no less than twice that a side.
    """
    if isinstance(source, Image.Image):
        return _flatten(ImageOps.exif_transpose(source))
    if not isinstance(source, str | os.PathLike):
        return _flatten(Image.fromarray(_to_bytes(check_pixels(source))))
    with open(source, "rb") as file:  # noqa: PTH123
        try:
            image = Image.open(file, formats=sorted(set(_formats_by_suffix().values())))
            if fit_within:
                image.draft(None, (2 * fit_within, 2 * fit_within))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _flatten(image)
        except Image.UnidentifiedImageError:
            raise ValueError(f"{os.fspath(source)} is not an image in a format that can be read") from None
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(f"cannot read the image {os.fspath(source)}: {error}") from None


def check_pixels(source: Any) -> NDArray[Any]:
    """One image as a finite array of shape (height, width), or (height, width, 3 or 4)."""
    pixels = np.asarray(source)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)
    if pixels.dtype.kind not in "biuf" or not shaped or not pixels.size:
        raise ValueError(
            "an image is a path, a PIL image, or numbers of shape (height, width) or "
            f"(height, width, channels) with 1, 3 or 4 channels, got {pixels.dtype} of shape {pixels.shape}"
        )
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("a pixel is NaN or infinity")
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def read_pixels(source: Any, size: tuple[int, int], color: bool) -> NDArray[Any]:
    """One image as an array of shape (height, width, 3 or 1). An array keeps the scale of its values."""
    if not isinstance(source, str | os.PathLike | Image.Image):
        source = check_pixels(source)
        if source.dtype != np.uint8 and source.shape[2:] != (4,):
            return _resize_values(np.atleast_3d(source).astype(np.float32), size, color)
    image = open_image(source, max(size)).convert("RGB" if color else "L")
    return np.atleast_3d(np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC)))


def describe_image(source: Any) -> tuple[int, int, bool]:
    """The upright height and width, and whether the image has colour channels."""
    if isinstance(source, str | os.PathLike | Image.Image):
        image = open_image(source)
        return image.height, image.width, image.mode == "RGB"
    pixels = check_pixels(source)
    return pixels.shape[0], pixels.shape[1], pixels.ndim == 3


def _resize_values(pixels: NDArray[Any], size: tuple[int, int], color: bool) -> NDArray[Any]:
    if not color and pixels.shape[2] == 3:
        pixels = (pixels @ _LUMA)[..., None]
    planes = [Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0)]
    resized = np.dstack([np.asarray(plane.resize(size[::-1], Image.Resampling.BICUBIC)) for plane in planes])
    return np.broadcast_to(resized, (*size, 3 if color else 1))


def _to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    white = 1 if pixels.dtype.kind in "bf" else 65535 if pixels.dtype == np.uint16 else 255
    if pixels.min() < 0 or pixels.max() > white:
        raise ValueError(
            f"{pixels.dtype} pixels must lie from 0 to {white}, got {pixels.min():g} to {pixels.max():g}; "
            "pass uint8 for values from 0 to 255"
        )
    return np.rint(pixels * (255 / white)).astype(np.uint8)


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these at 255.
        pixels = np.asarray(image)
        if image.mode != "F":
            pixels = pixels.clip(0, 65535).astype(np.uint16)
        return Image.fromarray(_to_bytes(pixels))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
