"""A page of thumbnails: each query image, and beside it the images that were found."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fewbits.collection.exports import check_destination
from fewbits.collection.photos import files_by_id
from fewbits.features.images import as_images, open_image
from fewbits.persistence.atomic import whole_file
from fewbits.threads import count_threads, map_in_threads

if TYPE_CHECKING:
    from fewbits.collection import Collection, Hits

MAX_TILES = 2000

_SIDE = 128
_GAP = 10
_LINE = 15
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Search results</title>
<style>
body { font: 12px/1.3 system-ui, sans-serif; margin: 16px }
section { display: flex; gap: 10px; margin-bottom: 16px }
figure { flex: none; margin: 0; width: {{ side }}px; overflow-wrap: anywhere }
figure:first-child { border-right: 2px solid; padding-right: 10px; font-weight: bold }
</style>
{% for row in rows %}<section>
{% for tile in row %}<figure><img alt="" src="{{ tile.as_url() }}"><figcaption>
{% for line in tile.caption %}<div>{{ line }}</div>{% endfor %}</figcaption></figure>
{% endfor %}</section>
{% endfor %}</html>
"""


@dataclass(frozen=True)
class _Tile:
    image: Image.Image
    caption: tuple[str, ...]

    def as_url(self) -> str:
        self.image.save(buffer := io.BytesIO(), "JPEG", quality=85)
        return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def check_contact_sheet(collection: "Collection", path: Path, n_tiles: int, overwrite: bool) -> None:
    """Raise the error that `write_contact_sheet` would, before the search is run."""
    if path.suffix.lower() not in (".html", ".png"):
        raise ValueError(f"cannot write the contact sheet {path}: the name must end in .html or .png")
    if not _image_files(collection):
        raise ValueError("a contact sheet needs a collection whose images were added from files")
    if n_tiles > MAX_TILES:
        raise ValueError(f"a contact sheet holds up to {MAX_TILES:,} images: search for fewer, or lower -k")
    check_destination(collection, path, overwrite)


def write_contact_sheet(
    collection: "Collection",
    queries: Any,
    hits: "Hits",
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
) -> None:
    """Draw ``hits = collection.search(queries)`` as one .png image or one self-contained .html page."""
    path, queries = Path(path), as_images(queries)
    check_contact_sheet(collection, path, len(queries) + hits.distances.size, overwrite)
    file_of = _image_files(collection).get
    shown = [*queries, *(file_of(id_) for ids in hits.ids for id_ in ids)]
    if path.resolve() in {Path(file).resolve() for file in shown if isinstance(file, str | os.PathLike)}:
        raise ValueError(f"{path} is one of the images on the sheet: choose another name")

    def draw_row(row: int) -> list[_Tile]:
        query = queries[row]
        name = Path(query).name if isinstance(query, str | os.PathLike) else str(row)
        found = zip(hits.ids[row], hits.labels[row], hits.distances[row].tolist(), strict=True)
        return [_Tile(_thumbnail(query), ("query", name))] + [
            _Tile(_thumbnail(file_of(id_)), (", ".join(labels), id_, f"distance {round(distance, 3)}"))
            for id_, labels, distance in found
        ]

    rows = map_in_threads(draw_row, range(len(queries)), count_threads(None))
    with whole_file(path, overwrite=overwrite, source=collection._database.file) as scratch:
        if path.suffix.lower() == ".png":
            _paste(rows).save(scratch, "PNG")
        else:
            from jinja2 import Template

            page = Template(_PAGE, autoescape=True).render(rows=rows, side=_SIDE)
            scratch.write_text(page, encoding="utf-8", errors="replace")


def _image_files(collection: "Collection") -> dict[str, Path]:
    with collection._store("read") as store:
        return files_by_id(store, collection._mirror.catalogue(store))


def _thumbnail(source: Any) -> Image.Image:
    try:
        return ImageOps.pad(open_image(source, _SIDE).convert("RGB"), (_SIDE, _SIDE), color="white")
    except (OSError, ValueError):  # The collection outlives its files.
        blank = Image.new("RGB", (_SIDE, _SIDE), "lightgrey")
        ImageDraw.Draw(blank).text((_SIDE / 2, _SIDE / 2), "no file", "black", _font(), anchor="mm")
        return blank


def _font() -> Any:
    return ImageFont.load_default(12)


def _paste(rows: Sequence[Sequence[_Tile]]) -> Image.Image:
    width, height = _SIDE + _GAP, _SIDE + 3 * _LINE + _GAP
    sheet = Image.new("RGB", (width * max(map(len, rows)) + 2 * _GAP, height * len(rows) + _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), _font()
    pen.line([(width + _GAP, 0), (width + _GAP, sheet.height)], "black", 2)
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            left, top = _GAP + column * width + (_GAP if column else 0), _GAP + row * height
            sheet.paste(tile.image, (left, top))
            for number, line in enumerate(tile.caption):
                shown = " ".join(line.split())[-60:]
                while font.getlength(shown) > _SIDE:  # The end of an id says most.
                    shown = "\u2026" + shown[2:]
                pen.text((left, top + _SIDE + 2 + number * _LINE), shown, "black", font)
    return sheet
