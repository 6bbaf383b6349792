"""`fewbits add`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.collections import CollectionArgument, open_collection
from fewbits.cli.inputs import DataArgument, InputOptions, note_look_alikes, takes_input
from fewbits.cli.output import JsonOption, counted, print_json, print_note, printable

if TYPE_CHECKING:
    from fewbits.collection import Added, Collection, Info


@takes_input
def add(
    collection: CollectionArgument,
    data: DataArgument,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Give this label to every item.")] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For a new collection: online (the default), dsboh, ternary, binary, a baseline, or a saved "
            "encoder's file. Takes settings as in ternary:density=0.3.",
        ),
    ] = None,
    bits: Annotated[
        int | None, typer.Option(metavar="N", help="For a new collection: the code's length.")
    ] = None,
    codes_only: Annotated[
        bool,
        typer.Option("--codes-only", help="For a new collection: keep no vectors. Needs a saved encoder."),
    ] = False,
    no_refresh: Annotated[
        bool, typer.Option("--no-refresh", help="Do not relearn an existing collection's encoder.")
    ] = False,
    as_json: JsonOption = False,
    *,
    inputs: InputOptions,
) -> None:
    """Add a file or a folder of images to a collection, creating it if need be.

    All of the file goes in, or none of it. An item whose id is already there is replaced.

    \b
    Examples:
      fewbits add shop.fewbits items.csv --id-column sku --label-column kind
      fewbits add tickets.fewbits tickets.csv --text-column body --label-column team
      fewbits add pets.fewbits photos/ --features cnn
    """
    choices = {"features": inputs.features, "model": inputs.model, "encoder": encoder, "bits": bits}
    choices = {name: value for name, value in choices.items() if value is not None}
    if codes_only:
        choices["codes-only"] = True
    if is_new := not collection.exists():
        try:
            with _created(collection, data, inputs, choices) as store:
                added, facts = _add(store, data, inputs, label, {"choices": choices})
        except FileExistsError:  # Another add may have created it meanwhile.
            if is_new := not collection.exists():
                raise
    if not is_new:
        with open_collection(collection, auto_refresh=False if no_refresh else None) as store:
            _check_choices(store, choices)
            added, facts = _add(store, data, inputs, label, {})
    note_look_alikes(facts.labels)
    if as_json:
        counts = {"added": added.n_added, "replaced": added.n_replaced, "refreshed": added.refreshed}
        print_json({**counts, "items": facts.n_items, "classes": len(facts.labels), "created": is_new})
        return
    replaced = f" and replaced {added.n_replaced:,}" if added.n_replaced else ""
    holds = f"{counted(facts.n_items, 'item')} in {counted(len(facts.labels), 'class', 'classes')}"
    print(printable(f"Added {counted(added.n_added, 'item')}{replaced}. {collection} holds {holds}."))


def _add(
    store: "Collection", data: Path, inputs: InputOptions, label: str | None, metadata: dict[str, Any]
) -> tuple["Added", "Info"]:
    from fewbits.collection import add_file, read_for

    reading = read_for(store, data, **inputs.for_reader)
    for note in reading.notes:
        print_note(note)
    columns = store.columns | reading.columns
    if columns.get("id") and not (reading.has_ids or reading.has_label_file):
        print_note(f"There is no column {columns['id']!r}, so ids are made up; or pass --id-column.")
    if columns.get("label") and label is None and reading.first.labels is None:
        print_note(f"There is no column {columns['label']!r}, so no labels; or pass --label-column.")
    for role in ("id", "label"):
        if columns.get(role) == "" and role not in reading.columns:
            print_note(f"No column is read for the {role}s, as an earlier add passed --{role}-column ''.")
    return add_file(store, reading, label=label, metadata=metadata, progress=True), store.info()


@contextmanager
def _created(path: Path, data: Path, inputs: InputOptions, choices: dict[str, Any]) -> Iterator["Collection"]:
    """A new collection under a scratch name. A first add that fails must not fix the choices for the next."""
    from fewbits.cli.encoders import build_encoder
    from fewbits.collection import Collection
    from fewbits.collection.store import new_file
    from fewbits.io import read_batches
    from fewbits.io.formats import FORMATS

    if path.suffix.lower() in FORMATS:
        raise ValueError(f"{path} is named like a data file; the collection comes first, as in shop.fewbits")
    sample = read_batches(data, **inputs.for_reader).first
    features = inputs.extractor(sample)
    if features is None and isinstance(sample.inputs, list):
        raise ValueError(
            f"{data} holds images: pass --features cnn for photos, or dct or dwt for aligned faces"
        )
    encoder = build_encoder(choices.get("encoder"), choices.get("bits"))
    if "codes-only" in choices and not str(choices.get("encoder")).lower().endswith(".npz"):
        raise ValueError(
            "--codes-only keeps no vectors to learn from, so --encoder must name a saved encoder"
        )
    del sample
    with new_file(path) as scratch:
        scratch.unlink()
        keep_vectors = "codes-only" not in choices
        with Collection.create(scratch, encoder, features, keep_vectors=keep_vectors, progress=True) as store:
            yield store


def _check_choices(store: "Collection", given: dict[str, Any]) -> None:
    first = store.metadata.get("choices", {})
    for name, value in given.items():
        if value != first.get(name) and not (
            name in ("encoder", "bits") and _learns_by(store, first | given)
        ):
            raise ValueError(
                f"{store.path} already exists and was not created with this --{name}: leave the option out, "
                "or name a new collection"
            )


def _learns_by(store: "Collection", choices: dict[str, Any]) -> bool:
    """Whether these choices are the collection's own in other words, as when they spell out a default."""
    from fewbits.cli.encoders import build_encoder

    encoder = build_encoder(choices.get("encoder"), choices.get("bits"))
    return hasattr(encoder, "fit") and repr(encoder).split() == store.info().encoder.split()
