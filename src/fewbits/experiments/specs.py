"""A name with parameters, as it is typed on a command line."""

import ast
import re
from typing import Any

_BEFORE_A_PARAMETER = re.compile(r"[:,]\s*(?=\w+\s*=)")
_WORDS = {"true": True, "false": False, "none": None}


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """Split ``name:key=value,key=value``. A value is a Python literal, or else plain text.

    >>> parse_spec("dsboh:memory=batch,ridge=0.1")
    ('dsboh', {'memory': 'batch', 'ridge': 0.1})
    >>> parse_spec("my_module:MyHasher:layers=(64, 32),whiten=true")
    ('my_module:MyHasher', {'layers': (64, 32), 'whiten': True})
    """
    name, *settings = _BEFORE_A_PARAMETER.split(text)
    pairs = (setting.partition("=") for setting in settings)
    return name.strip(), {key.strip(): _parse_value(value.strip()) for key, _, value in pairs}


def _parse_value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)
