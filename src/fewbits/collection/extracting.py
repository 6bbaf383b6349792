"""The feature extractor that a collection remembers."""

from copy import copy
from typing import Any

import numpy as np

from fewbits.collection.store import Store, Stream
from fewbits.frozen import Rows
from fewbits.persistence import from_bytes, to_bytes


def stored_form(features: Any) -> bytes:
    """An extractor frozen or, if it must first see some images, as it is."""
    if features is None:
        return b""
    if isinstance(features, type) or not hasattr(features, "freeze") or hasattr(features, "encode"):
        raise ValueError(
            f"features must be an extractor of fewbits.features, such as CNN(module), got {features!r}"
        )
    from sklearn.exceptions import NotFittedError

    try:
        return to_bytes(features.freeze())
    except NotFittedError:
        return to_bytes(features)


def is_frozen(extractor: Any) -> bool:
    return not hasattr(extractor, "fit")


def extract(extractor: Any, inputs: Any) -> tuple[Rows, Any]:
    """The vectors of the inputs, and the extractor to go on with. The first images settle an unfitted one."""
    if not is_frozen(extractor):
        from fewbits.features.images import as_images

        inputs = as_images(inputs)  # An iterator would not last for both calls.
        if not len(inputs):
            return np.empty((0, 1), np.float32), extractor
        extractor = copy(extractor).fit(inputs).freeze()
    return extractor.transform(inputs), extractor


class Extraction:
    """Follows the saved extractor, and keeps its network loaded. `given` is the user's own copy of it."""

    def __init__(self, given: Any) -> None:
        self._given = given
        self._seen: tuple[Stream, Any] | None = None

    def extractor(self, store: Store) -> Any:
        """The extractor, or None if the collection takes vectors."""
        stream, seen = store.head.streams["features"], self._seen
        if not stream.length:
            if self._given is not None:
                raise ValueError(f"{store.database.path} takes vectors, so features= cannot be given for it")
            return None
        # Compaction gives the same bytes a new generation, which is no reason to load a network again.
        if seen is None or (seen[0].length, seen[0].checksum) != (stream.length, stream.checksum):
            saved = from_bytes(store.read("features").data, store.database.path)
            if self._given is not None and is_frozen(saved):
                saved = saved.attach(self._given)
            seen = self._seen = stream, saved
        return seen[1]

    def settle(self, store: Store, fitted: Any) -> None:
        """Save the extractor that was fitted on the first images, unless another writer saved the same."""
        saved = self.extractor(store)
        if not is_frozen(saved):
            store.restart("features", to_bytes(fitted))
        elif saved != fitted:
            raise ValueError(
                f"another writer has just chosen an image size for {store.database.path}: try again"
            )
