"""Feature extractors as scikit-learn transformers. Each does its work through its frozen form."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from statistics import median_low
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewbits.features.cnn import FrozenCNN
from fewbits.features.extractor import FrozenExtractor
from fewbits.features.filters import FrozenDCT, FrozenDWT, FrozenFilter
from fewbits.features.images import as_images, check_size, describe_image, naming_image
from fewbits.features.pretrained import FrozenNetwork
from fewbits.features.text import FrozenText
from fewbits.frozen import Rows

Size = int | tuple[int, int] | None

_IMAGES_SAMPLED = 16
_LONGEST_SIDE = 128


class Extractor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A transformer from raw inputs to float32 rows."""

    frozen_: FrozenExtractor

    @abstractmethod
    def _freeze(self, X: Any) -> FrozenExtractor:
        """The frozen extractor for inputs like `X`, which is None when there are none to look at."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Settle what the parameters leave open: the size of the images, or the model's revision."""
        self.frozen_ = self._freeze(X)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget what was settled under the old ones."""
        self.__dict__.pop("frozen_", None)
        return super().set_params(**params)

    def freeze(self) -> FrozenExtractor:
        """The fixed extractor that a collection saves."""
        if not hasattr(self, "frozen_"):
            check_is_fitted(self)
            self.fit()
        return self.frozen_

    def transform(self, X: Any) -> Rows:
        """One float32 row for each input."""
        return self.freeze().transform(X)

    @property
    def _n_features_out(self) -> int:
        return self.transform([]).shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = not isinstance(self, Text)
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class _Filter(Extractor):
    _frozen_type: ClassVar[type[FrozenFilter]]

    def __init__(self, size: Size = None, *, color: bool | None = None) -> None:
        self.size = size
        self.color = color

    def fit_transform(self, X: Any, y: Any = None) -> Rows:
        """Settle the size and colour by these images, and transform them."""
        images = as_images(X)  # An iterator would not last for both calls.
        return self.fit(images).transform(images)

    def could_give(self, frozen: FrozenFilter) -> bool:
        """Whether this extractor gives that frozen one, or would once fitted on suitable images."""
        if hasattr(self, "frozen_"):
            return self.frozen_ == frozen
        return self._settled(frozen.size, frozen.color) == frozen

    def _freeze(self, X: Any) -> FrozenExtractor:
        if self.size is not None and self.color is not None:
            return self._settled(self.size, self.color)
        images = as_images(() if X is None else X)
        if not len(images):
            raise ValueError(
                f"{type(self).__name__} needs an image to fit on, unless given both size and color"
            )
        described = []
        for number in range(min(len(images), _IMAGES_SAMPLED)):
            with naming_image(number):
                described.append(describe_image(images[number]))
        height, width = median_low(image[:2] for image in described)  # type: ignore[type-var]
        shrink = 1 if hasattr(images, "shape") else min(1, _LONGEST_SIDE / max(height, width))
        size = max(1, round(height * shrink)), max(1, round(width * shrink))
        return self._settled(size, any(image[2] for image in described))

    def _settled(self, size: Size, color: bool) -> FrozenFilter:
        """The frozen extractor, with this size and colour where the parameters give none."""
        size = check_size(size if self.size is None else self.size)
        settled = {"size": size, "color": color if self.color is None else self.color}
        return self._frozen_type(**self.get_params() | settled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.size is None or self.color is None
        return tags


class DCT(_Filter):
    """The orthonormal two-dimensional cosine transform of each channel.

    Parameters
    ----------
    size : int or (height, width), optional
        Images are resized to this. By default, one array of images keeps its size; for a list, it is the
        median size of the first 16 images, shrunk to at most 128 pixels a side.
    color : bool, optional
        Three channels or one. By default, three if any of the first 16 images has colour.

    Examples
    --------
    >>> import numpy as np
    >>> DCT().fit_transform(np.ones((1, 2, 2))).round(3).tolist()
    [[2.0, 0.0, 0.0, 0.0]]
    """

    _frozen_type = FrozenDCT


class DWT(_Filter):
    """The two-dimensional wavelet transform of each channel. `size` and `color` are as in `DCT`.

    `wavelet` names a discrete wavelet of PyWavelets. `level` is by default as deep as the size allows.

    >>> import numpy as np
    >>> DWT().fit_transform(np.ones((1, 2, 2))).round(3).tolist()
    [[2.0, 0.0, 0.0, 0.0]]
    """

    _frozen_type = FrozenDWT

    def __init__(
        self, size: Size = None, *, color: bool | None = None, wavelet: str = "haar", level: int | None = None
    ) -> None:
        super().__init__(size, color=color)
        self.wavelet = wavelet
        self.level = level


class _Network(Extractor):
    _frozen_type: ClassVar[type[FrozenNetwork]]

    def _freeze(self, X: Any) -> FrozenExtractor:
        settings = self.get_params(deep=False)
        model, device = settings.pop("model"), settings.pop("device")
        if not isinstance(model, str | os.PathLike):
            return self._frozen_type(model=None, **settings).load(model, device)
        # A folder is kept by its whole path, so that a collection opens from any working directory.
        name = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
        return self._frozen_type(model=name, **settings).load(device=device)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class CNN(_Network):
    """The output of one layer of a pretrained network. Needs the `vision` extra.

    Parameters
    ----------
    model : str, path or torch module
        The name of a timm model, a Hugging Face repository or folder in timm's format, or your own module.
    layer : str, optional
        A name from the model's ``named_modules()``, such as "features.29" for VGG-16's conv5_3 after its
        ReLU. By default, a timm model gives the input of its classifier, and another module its output.
    pool : "avg", "max" or None, default "avg"
        How to reduce the layer over positions or tokens. None keeps every value.
    size : int or (height, width), optional
        Resize the whole image to this. By default a timm model resizes and crops as it was evaluated, and
        another module gets 224 by 224.
    mean, std : three floats each, optional
        Normalise pixels, scaled to [0, 1], by these. By default the timm model's own, or else ImageNet's.
    revision : str, optional
        The branch, tag or commit of the repository.
    batch_size : int, default 32
    device : str, optional
        By default a named model runs on a GPU if there is one, and a module stays where it is.
    progress : bool, default True
        Show a bar on a terminal.
    """

    _frozen_type = FrozenCNN

    def __init__(
        self,
        model: Any = "resnet18.a1_in1k",
        *,
        layer: str | None = None,
        pool: str | None = "avg",
        size: Size = None,
        mean: tuple[float, ...] | None = None,
        std: tuple[float, ...] | None = None,
        revision: str | None = None,
        batch_size: int = 32,
        device: str | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.layer = layer
        self.pool = pool
        self.size = size
        self.mean = mean
        self.std = std
        self.revision = revision
        self.batch_size = batch_size
        self.device = device
        self.progress = progress


class Text(_Network):
    """Sentence embeddings. Needs the `text` extra. Text past the model's length limit is cut off.

    Parameters
    ----------
    model : str, path or SentenceTransformer
        A Hugging Face repository, a folder, or a model that you have loaded.
    prompt : str, optional
        Put before every text, for models that expect it, as E5 expects "query: ".
    revision, batch_size, device, progress
        As in `CNN`.
    """

    _frozen_type = FrozenText

    def __init__(
        self,
        model: Any = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        prompt: str | None = None,
        revision: str | None = None,
        batch_size: int = 32,
        device: str | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.prompt = prompt
        self.revision = revision
        self.batch_size = batch_size
        self.device = device
        self.progress = progress
