"""Linear filters over whole images: the cosine and wavelet transforms."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.features.extractor import FrozenExtractor
from fewbits.features.images import Images, as_images, check_size, naming_image, read_pixels
from fewbits.frozen import Rows
from fewbits.progress import progress_bar
from fewbits.threads import count_threads, map_in_threads
from fewbits.validation import check_integer

_BLOCK_PIXELS = 1 << 17
_BLOCK_FILES = 8


@dataclass(frozen=True)
class FrozenFilter(FrozenExtractor):
    """A transform of each channel of the image, resized to `size`. A row holds one channel after another."""

    size: tuple[int, int]
    color: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", check_size(self.size))
        if not isinstance(self.color, bool):
            raise ValueError(f"color must be True or False, got {self.color!r}")

    @abstractmethod
    def _filter(self, planes: NDArray[np.float32]) -> NDArray[np.float32]:
        """The coefficients of planes of shape (n, height, width), in any shape that starts with n."""

    def transform(self, X: Any) -> Rows:
        images = as_images(X)
        width = (3 if self.color else 1) * self._filter(np.zeros((1, *self.size), np.float32)).size
        rows = np.empty((len(images), width), np.float32)
        step = max(1, _BLOCK_PIXELS // width) if self._is_ready(images) else _BLOCK_FILES
        blocks = [range(start, min(start + step, len(rows))) for start in range(0, len(rows), step)]
        with progress_bar("Filtering images", len(rows), show=len(blocks) > 16) as advance:

            def fill(block: range) -> None:
                pixels = np.moveaxis(self._read(images, block), 3, 1)
                planes = np.ascontiguousarray(pixels, np.float32).reshape(-1, *self.size)
                rows[block.start : block.stop] = self._filter(planes).reshape(len(block), width)
                advance(len(block))

            map_in_threads(fill, blocks, count_threads(None))
        return rows

    def attach(self, given: Any) -> Self:
        if not (given == self or (hasattr(given, "could_give") and given.could_give(self))):
            raise ValueError(f"{given!r} does not give the features of the saved {self!r}")
        return self

    def _is_ready(self, images: Images) -> bool:
        """Whether the images are one array that needs no conversion."""
        shape = (*self.size, 3) if self.color else self.size
        return isinstance(images, np.ndarray) and images.shape[1:] == shape and images.dtype.kind in "biuf"

    def _read(self, images: Images, block: range) -> NDArray[Any]:
        if self._is_ready(images):
            pixels = np.asarray(images[block.start : block.stop])
            if pixels.dtype.kind != "f" or np.isfinite(pixels).all():
                return pixels.reshape(len(block), *self.size, -1)
        read = []
        for number in block:
            with naming_image(number):
                read.append(read_pixels(images[number], self.size, self.color))
        return np.stack(read)


@dataclass(frozen=True)
class FrozenDCT(FrozenFilter):
    """The orthonormal two-dimensional DCT-II."""

    def _filter(self, planes: NDArray[np.float32]) -> NDArray[np.float32]:
        from scipy.fft import dctn

        return dctn(planes, axes=(1, 2), norm="ortho")


@dataclass(frozen=True)
class FrozenDWT(FrozenFilter):
    """A periodic wavelet decomposition: the approximation, then the details from coarse to fine."""

    wavelet: str
    level: int | None

    def __post_init__(self) -> None:
        import pywt

        super().__post_init__()
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"wavelet must be a name such as 'haar', 'db2' or 'bior4.4', got {self.wavelet!r}"
            )
        if self.level is not None:
            check_integer("level", self.level, maximum=max(self.size).bit_length())

    def _filter(self, planes: NDArray[np.float32]) -> NDArray[np.float32]:
        import pywt

        coarse, *levels = pywt.wavedec2(planes, self.wavelet, "periodization", self.level, axes=(1, 2))
        bands = [coarse, *(band for level in levels for band in level)]
        return np.hstack([band.reshape(len(planes), -1) for band in bands])
