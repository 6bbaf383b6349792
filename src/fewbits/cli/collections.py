"""What the collection's commands share: its argument, and the queries of `search` and `classify`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.inputs import InputOptions, takes_input
from fewbits.cli.output import print_note
from fewbits.cli.results import as_read
from fewbits.io.options import listing

if TYPE_CHECKING:
    from fewbits.collection import Collection
    from fewbits.io import Items

CollectionArgument = Annotated[Path, typer.Argument(metavar="COLLECTION", help="The collection's file.")]
QueriesArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="QUERIES...", help="Images, folders of images, or any files that add reads."),
]
TextOption = Annotated[list[str] | None, typer.Option("--text", metavar="TEXT", help="A query. Repeatable.")]


def takes_queries(command: Callable[..., None]) -> Callable[..., None]:
    """`takes_input` without the choice of extractor, which the collection remembers."""
    return takes_input(command, leave_out=("features", "model"))


def open_collection(path: Path, **options: Any) -> "Collection":
    """Open a collection, with progress bars on."""
    from fewbits.collection import Collection

    return Collection.open(path, progress=True, **options)


def stored_labels(collection: "Collection", typed: list[str]) -> list[str]:
    """The collection's labels that read the same as those typed. It notes any that it lacks."""
    stored, wanted = list(collection.info().labels), set(as_read(typed))
    forms = as_read(stored)
    if unknown := wanted.difference(forms):
        print_note(f"No item has the label {listing(sorted(unknown))}; `fewbits info` lists the labels.")
    return [label for label, form in zip(stored, forms, strict=True) if form in wanted]


def read_queries(
    collection: "Collection", paths: list[Path] | None, texts: list[str] | None, inputs: InputOptions
) -> Iterator["Items"]:
    """The queries of the command line, in batches."""
    from fewbits.collection.files import read_for
    from fewbits.io.items import Items
    from fewbits.io.values import composed

    if not (paths or texts):
        raise ValueError("there are no queries: name a file or an image, or pass --text")
    if texts:
        if collection.takes != "text":
            raise ValueError(f"--text does not apply: {collection.path} takes {collection.takes}")
        yield Items(texts, [composed(text) for text in texts])
    for path in paths or ():
        reading = read_for(collection, path, **inputs.for_reader)
        for note in reading.notes:
            print_note(note)
        yield from reading.in_steps(path.name, step=2048)
