"""What extractors that run a network share: it is saved as a name, a revision and one probe embedding."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.features.extractor import FrozenExtractor
from fewbits.frozen import Rows
from fewbits.progress import progress_bar
from fewbits.validation import check_integer

# Devices and library versions round differently, by about 1e-3 at most; other weights differ far more.
_PROBE_TOLERANCE = 0.01

Embed = Callable[[Sequence[Any], int], Rows]
"""Maps a batch of inputs, and the number of its first one, to rows."""


def cached_commit(repositories: Sequence[str], revision: str | None) -> str | None:
    """The commit that a model just loaded from the Hugging Face Hub came from."""
    from huggingface_hub import try_to_load_from_cache

    for repository in repositories:
        for name in ("config.json", "modules.json"):
            if isinstance(path := try_to_load_from_cache(repository, name, revision=revision), str):
                return Path(path).parent.name
    return revision


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenNetwork(FrozenExtractor):
    """A network that loads at first use, and must then give `probe` for a fixed input.

    `model` is a name or a folder, or None for a user's own module.
    """

    model: str | None
    revision: str | None
    batch_size: int
    progress: bool
    probe: NDArray[np.float32] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_integer("batch_size", self.batch_size)

    @abstractmethod
    def _open(self, module: Any, device: Any) -> tuple[Embed, str | None]:
        """Load the network, or wrap the user's `module`. Also return the commit that was loaded."""

    @abstractmethod
    def _probe_input(self) -> Any:
        """The fixed input. Changing it would lock users out of their saved collections."""

    @abstractmethod
    def _inputs(self, X: Any) -> Any:
        """`X` as a checked sequence."""

    @property
    def _step(self) -> int:
        """How many inputs go to the network's function at once."""
        return self.batch_size

    @property
    def needs_module(self) -> bool:
        return self.model is None

    def load(self, module: Any = None, device: Any = None) -> Self:
        """A copy with the network in memory, pinned to its commit and probe."""
        if self.needs_module and module is None:
            raise ValueError(
                "these features come from your own torch module, which is not saved: "
                "pass the same extractor again, as in Collection.open(path, features=...)"
            )
        embed, commit = self._open(module, device)
        probe = embed([self._probe_input()], 0)[0]
        self._check_probe(probe)
        loaded = replace(self, revision=commit, probe=probe)
        vars(loaded)["_ready"] = embed, len(probe)
        return loaded

    def transform(self, X: Any) -> Rows:
        inputs = self._inputs(X)
        (embed, width), step = self._ready, self._step
        rows = np.empty((len(inputs), width), np.float32)
        show = self.progress and len(rows) > step
        with progress_bar(f"Embedding {self.takes}", len(rows), show) as advance:
            for start in range(0, len(rows), step):
                batch = inputs[start : start + step]
                rows[start : start + step] = embed(batch, start)
                advance(len(batch))
        return rows

    def attach(self, given: Any) -> Self:
        # An unfitted filter cannot freeze, and is of the wrong kind anyway.
        frozen = given.freeze() if hasattr(given, "model") else None
        if not isinstance(frozen, type(self)):
            raise ValueError(f"{given!r} does not give the features of the saved {self!r}")
        self._check_probe(frozen.probe)
        return frozen

    @cached_property
    def _ready(self) -> tuple[Embed, int]:
        return self.load()._ready

    def _check_probe(self, probe: Any) -> None:
        saved = self.probe
        if saved is not None and not (
            np.shape(probe) == saved.shape
            and np.linalg.norm(probe - saved) <= _PROBE_TOLERANCE * np.linalg.norm(saved)
        ):
            raise ValueError(
                f"{self.model or 'the module'} no longer gives the saved features: its weights, settings or "
                "preprocessing differ, so new vectors could not be compared with the stored ones"
            )

    def __getstate__(self) -> dict[str, Any]:
        # A named model loads again; a user's own module can only travel.
        return {name: value for name, value in vars(self).items() if name != "_ready" or self.needs_module}
