"""R quotes all text, so that a bare ``NA`` is a missing value and ``"NA"`` is Namibia."""

import re
from typing import TextIO

_BARE_WORD = re.compile(r"\b(?!(NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")


def quotes_all_text(lines: list[str]) -> bool:
    """Whether the first lines have quoted cells below a quoted header, and no word outside quotes."""
    if not (lines and lines[0].startswith('"') and any('"' in line for line in lines[1:])):
        return False
    return not _BARE_WORD.search(" ".join("".join(lines).split('"')[::2]))


def blank_missing(text: str, rest: TextIO, delimiter: str) -> str:
    """The text with each bare ``NA`` made blank, and with the lines that finish its last quoted cell."""
    parts, is_open = [text], text.count('"') % 2
    while is_open and (line := rest.readline()):
        parts.append(line)
        is_open ^= line.count('"') % 2
    text, inside = "".join(parts), rf"[^{re.escape(delimiter)}\n]"
    bare = rf"NA(?<!{inside}NA)(?!{inside})"
    if "N" not in text or not re.search(bare, text):
        return text
    return re.sub(rf'("[^"]*")|{bare}', lambda match: match[1] or '""', text)
