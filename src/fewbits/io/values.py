"""Ids and labels as text, whatever type a file keeps them in."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from fewbits.io.items import RowLabels

# How NumPy prints a value within a list, as in np.float32(0.5).
NUMPY_SCALAR = r"np\.\w+\(('[^']*'|[^)]*)\)"
# How numpy.savetxt writes 3, and R writes 100000. Nobody types this.
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?e\+\d\d")
# How pandas writes a list, tuple or set of labels into a cell.
_QUOTED = r"'[^'\\]*'|\"[^\"\\]*\""
_QUOTED_ITEMS = rf"(({_QUOTED})(, ?| )?)"
_PRINTED_LIST = re.compile(rf"\[{_QUOTED_ITEMS}*\]|\({_QUOTED_ITEMS}*\)|\{{{_QUOTED_ITEMS}*\}}|set\(\)")

# pandas stores integers as floats once one of them is missing.
WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0")


def as_text(value: Any) -> str | None:
    """One value without the space around it, or None if it is blank. The number 7.0 is ``"7"``."""
    if isinstance(value, bytes):
        value = value.decode()
    elif isinstance(value, float):
        value = None if value != value else int(value) if value.is_integer() else value
    elif isinstance(value, list | dict):
        raise ValueError(f"expected one value, got {str(value)[:60]}")
    return None if value is None else str(value).strip().rstrip("\0") or None


def as_labels(values: Iterable[Any], separator: str | None) -> list[RowLabels]:
    """Each row's label, a tuple of several, or None."""
    known: dict[Any, RowLabels] = {}
    labels = []
    for value in values:
        if isinstance(value, str) and _PRINTED_LIST.fullmatch(plain := without_numpy_types(value)):
            value = [name[1:-1] for name in re.findall(_QUOTED, plain)]
        key = tuple(map(as_text, value)) if isinstance(value, list) else value
        if isinstance(key, dict) or key not in known:
            known[key] = _row_labels(
                key if isinstance(key, tuple) else [as_text(spelled_out(key))], separator
            )
        labels.append(known[key])
    return labels


def spelled_out(value: Any) -> Any:
    """``"100000"`` for ``"1e+05"``. Anything else stays as it is."""
    return as_text(float(value)) if isinstance(value, str) and _SCIENTIFIC.fullmatch(value) else value


def without_numpy_types(text: str) -> str:
    """``[1, 2]`` for ``[np.int64(1), np.int64(2)]``."""
    return re.sub(NUMPY_SCALAR, r"\1", text) if "np." in text else text


def as_tuple(labels: RowLabels) -> tuple[str, ...]:
    """A row's labels, however many it has."""
    return (labels,) if isinstance(labels, str) else labels or ()


def _row_labels(texts: Iterable[str | None], separator: str | None) -> RowLabels:
    parts = (part for text in texts if text for part in (text.split(separator) if separator else [text]))
    names = tuple(dict.fromkeys(filter(None, (composed(part.strip()) for part in parts))))
    return names if len(names) > 1 else names[0] if names else None


def composed(text: str) -> str:
    """`text` without differences that nobody can see: accents stored apart, and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")
