"""Folders of images, with one subfolder a class."""

import os
from pathlib import Path

from fewbits.io.formats import is_image
from fewbits.io.items import Items, Reading, RowLabels
from fewbits.io.options import listing
from fewbits.io.values import composed

_CLUTTER = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def read_images(path: Path) -> Reading:
    """List the images. An id is the image's path from the folder on, and a label is its first subfolder."""
    path = absolute(path)
    files = _list_files(path) if path.is_dir() else [path]
    images = [file for file in files if is_image(file)]
    others = [str(file.relative_to(path)) for file in files if not is_image(file)]
    notes = [f"Skipped {len(others):,} file(s) that are not images: {listing(others, 3)}."] if others else []
    if any(name.lower().endswith((".heic", ".heif")) for name in others):
        notes.append("HEIC photos are not read: export them as JPEG.")
    if not images:
        raise ValueError(" ".join(["it holds no images.", *notes]))
    parts = [[name_as_text(part) for part in image.relative_to(path.parent).parts] for image in images]
    labels: list[RowLabels] = [composed(names[1]) if len(names) > 2 else None for names in parts]
    if any(labels) and all(len(names) > 3 for names in parts):
        classes = listing(sorted({names[1] for names in parts}), 3)
        notes.append(
            f"The labels are the first subfolders, {classes}. For deeper ones, name the folder above them."
        )
    items = Items(["/".join(names) for names in parts], images, labels if any(labels) else None)
    return Reading(iter([items]), len(items), notes=notes, has_ids=True)


def absolute(path: Path) -> Path:
    """The whole path, without ``..``. A link keeps its own name, which `Path.resolve` would lose."""
    return Path(os.path.normpath(path.absolute()))


def _list_files(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The visible files below a folder, in order of name. Links are followed, but not round a loop."""
    if (real := folder.resolve()) in above:
        return []
    files = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.name.startswith(".") and entry.name not in _CLUTTER:
            files += _list_files(Path(entry), above | {real}) if entry.is_dir() else [Path(entry)]
    return files


def name_as_text(name: str) -> str:
    """A file's name as valid text: bytes that are not UTF-8 are spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")
