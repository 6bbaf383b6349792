"""The frozen form of a feature extractor, which a collection saves. It needs no scikit-learn."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

from fewbits.frozen import Rows


class FrozenExtractor(ABC):
    """A fixed map from raw inputs to rows. A subclass is a frozen dataclass of plain values."""

    takes: ClassVar[Literal["images", "text"]] = "images"

    @property
    def needs_module(self) -> bool:
        """Whether this runs a user's own module, which is not saved and must be given again."""
        return False

    def freeze(self) -> Self:
        """This extractor itself, so that it can stand wherever a fitted one does."""
        return self

    @abstractmethod
    def transform(self, X: Any) -> Rows:
        """One float32 row for each input, computed in batches."""

    @abstractmethod
    def attach(self, given: Any) -> "FrozenExtractor":
        """A working extractor from this saved one and a user's. ValueError if their features would differ."""
