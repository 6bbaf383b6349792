"""Objects as a tree of JSON values and a list of arrays, and back.

None, booleans, integers, finite floats, strings and lists stand for themselves. Every other value is a JSON
object whose "type" says how to read it.
"""

import dataclasses
import inspect
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.persistence.classes import find_class, is_listed
from fewbits.persistence.consistency import check_loaded

ARRAY_KINDS = "biufU"

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def flatten(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """The tree of `value`. Its arrays are appended to `arrays`, and the tree holds their numbers."""

    def each(values: Any) -> list[Any]:
        return [flatten(item, arrays) for item in values]

    def named(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(values.values()), strict=True))

    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is float:
        return {"type": "float", "value": repr(value)}
    if kind is list:
        return each(value)
    if kind in _COLLECTIONS.values():
        return {"type": kind.__name__, "items": each(value)}
    if kind is dict:
        return {"type": "dict", "keys": each(value), "values": each(value.values())}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in ARRAY_KINDS:
        arrays.append(np.asarray(value))
        return {"type": "array" if isinstance(value, np.ndarray) else "scalar", "number": len(arrays) - 1}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"type": "objects", "items": each(value)}
    if kind is np.random.Generator:
        return {"type": "generator", "state": flatten(value.bit_generator.state, arrays)}
    if kind is np.random.RandomState:
        return {"type": "random_state", "state": flatten(value.get_state(legacy=False), arrays)}
    if not is_listed(kind):
        raise ValueError(
            f"a {kind.__module__}.{kind.__qualname__} cannot be saved: only fewbits' own encoders, "
            "estimators and feature extractors can"
        )
    state = _state(value)
    if isinstance(state, dict):
        return {"type": "object", "class": kind.__name__, "fields": named(state)}
    return {"type": "object", "class": kind.__name__, "state": flatten(state, arrays)}


def _state(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    state = value.__getstate__() or {}
    # What is saved of scikit-learn's estimators is public and stable, so their version is not kept.
    if isinstance(state, dict) and "_sklearn_version" in state:
        state = {name: field for name, field in state.items() if name != "_sklearn_version"}
    return state


def rebuild(tree: Any, arrays: dict[int, NDArray[Any]]) -> Any:
    """The value of a tree. Each array is taken out of `arrays`, so a file cannot multiply one by reuse."""

    def each(trees: list[Any]) -> list[Any]:
        return [rebuild(item, arrays) for item in trees]

    if not isinstance(tree, dict):
        return each(tree) if isinstance(tree, list) else tree
    match tree["type"]:
        case "float":
            return float(tree["value"])
        case name if name in _COLLECTIONS:
            return _COLLECTIONS[name](each(tree["items"]))
        case "dict":
            return dict(zip(each(tree["keys"]), each(tree["values"]), strict=True))
        case "array":
            return arrays.pop(tree["number"])
        case "scalar":
            return arrays.pop(tree["number"]).reshape(())[()]
        case "objects":
            return np.fromiter(each(tree["items"]), object)
        case "generator":
            return np.random.Generator(_bit_generator(rebuild(tree["state"], arrays)))
        case "random_state":
            state = rebuild(tree["state"], arrays)
            random_state = np.random.RandomState(_bit_generator(state))
            random_state.set_state(state)
            return random_state
        case "object" if "state" in tree:
            if tree["class"] != "Index":  # It alone is saved so, and it checks its own state.
                raise ValueError(f"it holds a {tree['class']!r:.80} without named fields")
            value: Any = object.__new__(find_class(tree["class"]))
            value.__setstate__(rebuild(tree["state"], arrays))
            return value
        case "object":
            cls = find_class(tree["class"])
            value = _construct(cls, {name: rebuild(field, arrays) for name, field in tree["fields"].items()})
            check_loaded(value)
            return value
    raise ValueError(f"it holds a value of the unknown type {tree['type']!r:.80}")


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    name = state["bit_generator"]
    # NumPy indexes its buffers by these positions without checking them.
    positions = (state["state"].get("pos", 0), state.get("buffer_pos", 0))
    if name not in _BIT_GENERATORS or not (0 <= positions[0] <= 624 and 0 <= positions[1] <= 4):
        raise ValueError("it holds an invalid random generator")
    generator = getattr(np.random, name)(0)
    generator.state = state
    return generator


def _construct(cls: Any, fields: dict[str, Any]) -> Any:
    if dataclasses.is_dataclass(cls):
        return cls(**fields)  # type: ignore[operator]
    if shadowed := [name for name in fields if callable(getattr(cls, name, None))]:
        raise ValueError(f"it replaces the method {cls.__name__}.{shadowed[0]}")
    value = cls.__new__(cls)
    if hasattr(cls, "get_params"):  # A parameter that is newer than the file takes its default.
        parameters = inspect.signature(cls).parameters.values()
        fields = {each.name: each.default for each in parameters if each.default is not each.empty} | fields
    if hasattr(cls, "__setstate__") and not cls.__module__.startswith("sklearn."):
        value.__setstate__(fields)
    else:
        vars(value).update(fields)
    return value
