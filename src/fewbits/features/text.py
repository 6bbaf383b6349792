"""Sentence embeddings, through sentence-transformers."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fewbits.features.pretrained import Embed, FrozenNetwork, cached_commit
from fewbits.frozen import Rows
from fewbits.validation import import_extra

# The library sorts each call's texts by length, so a call of many batches wastes less on padding.
_BATCHES_A_CALL = 32


@contextmanager
def _loading_bars(show: bool) -> Iterator[None]:
    """transformers draws its bars even into a log file, so they are switched off meanwhile."""
    from transformers.utils import logging

    hide = logging.is_progress_bar_enabled() and not (show and sys.stderr and sys.stderr.isatty())
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            logging.enable_progress_bar()


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenText(FrozenNetwork):
    """The frozen form of `fewbits.features.Text`."""

    takes = "text"

    prompt: str | None

    @property
    def _step(self) -> int:
        return self.batch_size * _BATCHES_A_CALL

    def _open(self, module: Any, device: Any) -> tuple[Embed, str | None]:
        commit = None
        if self.model is not None:
            library = import_extra("sentence_transformers", "text")
            with _loading_bars(self.progress):
                module = library.SentenceTransformer(self.model, revision=self.revision, device=device)
            if not Path(self.model).is_dir():
                # The library takes a name without an owner to be one of its own.
                owners = [""] if "/" in self.model else ["sentence-transformers/", ""]
                commit = cached_commit([owner + self.model for owner in owners], self.revision)
        elif not hasattr(module, "encode"):
            raise ValueError(f"model must be a name, a folder or a SentenceTransformer, got {type(module)}")
        return partial(self._embed, module), commit

    def _embed(self, module: Any, texts: Sequence[str], first: int) -> Rows:
        rows = module.encode(texts, prompt=self.prompt, batch_size=self.batch_size, show_progress_bar=False)
        return np.asarray(rows, np.float32)

    def _probe_input(self) -> str:
        return "A few bits say which of 77 drawers holds the letter."

    def _inputs(self, X: Any) -> list[str]:
        if isinstance(X, str):
            return [X]
        if hasattr(X, "__array__"):
            array = np.asarray(X, dtype=object)
            X = array[:, 0] if array.shape[1:] == (1,) else array
        if isinstance(X, bytes | dict | set) or not isinstance(X, Iterable):
            raise ValueError(f"texts must be a sequence of strings, got {type(X).__name__}")
        texts = list(X)
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(f"text {row} must be a string, got {type(text).__name__}")
        return texts
