"""The methods under test: our own by name, and anyone's class through one small interface."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fewbits
from fewbits.codes import Codes, check_codes, pack
from fewbits.experiments.specs import parse_spec
from fewbits.validation import row_blocks

_BASELINES = "LSH ITQ SketchHash FROSH OKH AdaptHash OSH MIHash HCOH HMOH BSODH"
BUILT_IN = {name.lower(): f"fewbits.baselines:{name}" for name in _BASELINES.split()} | {
    "dsboh": "fewbits:DSBOH",
    "online": "fewbits:OnlineHasher",
}
DEFAULT_METHODS = ("dsboh", "online")


@dataclass(frozen=True)
class Method:
    """A class and its parameters. An `optional` method was not asked for by name, and may refuse the data."""

    name: str
    kind: type
    parameters: Mapping[str, Any]
    optional: bool = False

    def __post_init__(self) -> None:
        for needed in (("partial_fit", "fit"), ("encode", "transform", "freeze")):
            if not any(hasattr(self.kind, name) for name in needed):
                raise ValueError(f"method {self.name} needs one of {', '.join(needed)}, and has none")
        if "n_bits" in self.parameters:
            raise ValueError(f"method {self.name} sets n_bits: give code lengths with `bits` instead")
        signature = inspect.signature(self.kind)
        try:
            signature.bind(n_bits=8, **self.parameters)
        except TypeError as error:
            takes = ", ".join(signature.parameters)
            raise ValueError(f"method {self.name} {error}; {self.kind.__name__} takes {takes}") from None

    @property
    def is_ours(self) -> bool:
        return self.kind.__module__.partition(".")[0] == "fewbits"

    def build(self, n_bits: int, seed: int) -> Any:
        """A new, unfitted hasher."""
        settings = {"n_bits": n_bits}
        if "random_state" in inspect.signature(self.kind).parameters:
            settings["random_state"] = seed
        if self.kind is fewbits.OnlineHasher:
            settings["label_bits"] = n_bits
        return self.kind(**settings | deepcopy(dict(self.parameters)))

    def identity(self) -> list[Any]:
        """What a stored result depends on: the settings, defaults included, and the code behind them."""
        settings = inspect.signature(self.kind).bind(n_bits=0, **self.parameters)
        settings.apply_defaults()
        code = None if self.is_ours else _code_digest(self.kind)
        return [self.kind.__module__, self.kind.__qualname__, settings.arguments, list(self.parameters), code]


def _code_digest(kind: type) -> str:
    """A digest of the file that defines a class or, in a notebook, of its compiled methods."""
    if source := getattr(inspect.getmodule(kind), "__file__", None):
        return hashlib.sha256(Path(source).read_bytes()).hexdigest()
    codes = [function.__code__ for _, function in inspect.getmembers(kind, inspect.isfunction)]
    compiled = [(code.co_code, code.co_consts, code.co_names) for code in codes]
    return hashlib.sha256(repr(compiled).encode()).hexdigest()


def resolve_methods(methods: Any) -> list[Method]:
    """Read one method, a list of them or a dict by name. Each is a spec, a class or an estimator."""
    if methods is None:
        return [replace(_resolve(name), optional=True) for name in DEFAULT_METHODS]
    if isinstance(methods, Mapping):
        return [replace(_resolve(method), name=str(name)) for name, method in methods.items()]
    by_name: dict[str, Method] = {}
    for entry in [methods] if isinstance(methods, str) or not isinstance(methods, Iterable) else methods:
        if entry == "all":
            for name in BUILT_IN:
                by_name.setdefault(name, replace(_resolve(name), optional=True))
            continue
        method = _resolve(entry)
        earlier, by_name[method.name] = by_name.get(method.name, method), method
        if repr(earlier.identity()) != repr(method.identity()):
            raise ValueError(f"two methods are called {method.name}: pass a dict that names each")
    return list(by_name.values())


def _resolve(method: Any) -> Method:
    if isinstance(method, str):
        name, parameters = parse_spec(method)
        return Method(method, _find_class(name), parameters)
    if isinstance(method, type):
        return Method(method.__name__, method, {})
    if not hasattr(method, "get_params"):
        raise ValueError(f"a method is a name, a class or a scikit-learn estimator, got {method!r}")
    parameters = method.get_params(deep=False)
    given = {name: value for name, value in parameters.items() if name not in ("n_bits", "random_state")}
    return Method(type(method).__name__, type(method), given)


def _find_class(name: str) -> type:
    module, _, class_name = BUILT_IN.get(name.lower(), name).partition(":")
    if not class_name or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"unknown method {name!r}: choose all, {', '.join(BUILT_IN)} or module:Class")
    if module.lower() in BUILT_IN and class_name.islower():
        raise ValueError(f"method {name!r} has a parameter with no value: write {module}:key=value")
    kind = getattr(import_module(module), class_name, None)
    if not isinstance(kind, type):
        raise ValueError(f"module {module} has no class {class_name}")
    return kind


@dataclass(frozen=True)
class Snapshot:
    """Packed binary codes from any fitted hasher: by its `encode`, or else the signs of its `transform`."""

    hasher: Any
    n_bits: int

    def freeze(self) -> "Snapshot":
        """A copy that further learning does not change."""
        frozen = self.hasher.freeze() if hasattr(self.hasher, "freeze") else deepcopy(self.hasher)
        return Snapshot(frozen, self.n_bits)

    def encode(self, X: NDArray[Any]) -> Codes:
        """The codes of `X`. The hasher gets float32 blocks, so `X` may be larger than memory."""
        if isinstance(self.hasher, fewbits.FrozenEncoder):
            return check_codes(self.hasher.encode(X), self.n_bits)
        return np.concatenate(
            [self._encode_block(X[rows].astype(np.float32)) for rows in row_blocks(*X.shape)]
        )

    def _encode_block(self, rows: NDArray[np.float32]) -> Codes:
        packs = hasattr(self.hasher, "encode")
        output = self.hasher.encode(rows) if packs else self.hasher.transform(rows)
        shape = (len(rows), (self.n_bits + 7) // 8 if packs else self.n_bits)
        if np.shape(output) != shape:
            wanted = "encode must return packed bytes" if packs else "transform must return values"
            raise ValueError(f"{wanted} of shape {shape}, got {np.shape(output)}")
        return check_codes(output, self.n_bits) if packs else pack(output)
