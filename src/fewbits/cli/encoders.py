"""The encoder that `--encoder` and `--bits` describe."""

from pathlib import Path
from typing import Any

import fewbits
from fewbits.experiments.specs import parse_spec

_QUANTIZERS = {"ternary": "TernaryQuantizer", "binary": "BinaryQuantizer"}


def build_encoder(spec: str | None, n_bits: int | None) -> Any:
    """A new encoder by name, a saved one by its file, or None for a collection's default."""
    if spec is None and n_bits is None:
        return None
    if spec and spec.lower().endswith(".npz"):
        if n_bits is not None:
            raise ValueError("a saved encoder has its own length: leave out --bits")
        return fewbits.load(Path(spec))
    from fewbits.experiments.methods import BUILT_IN

    name, settings = parse_spec(spec or "online")
    name = name.lower()
    if name in _QUANTIZERS:
        quantizer = getattr(fewbits, _QUANTIZERS[name])().set_params(**settings)
        if n_bits is None:
            return quantizer
        return fewbits.Encoder(fewbits.SparseProjection(n_bits, random_state=0), quantizer)
    if name not in BUILT_IN:
        choices = ", ".join([*_QUANTIZERS, *BUILT_IN])
        raise ValueError(f"unknown encoder {name!r}: choose {choices}, or a saved encoder's .npz file")
    module, _, class_name = BUILT_IN[name].partition(":")
    hasher = getattr(fewbits if module == "fewbits" else fewbits.baselines, class_name)()
    defaults = {"random_state": 0} if "random_state" in hasher.get_params() else {}
    return hasher.set_params(**defaults | ({} if n_bits is None else {"n_bits": n_bits}) | settings)
