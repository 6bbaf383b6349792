"""The options that say how to read a file, written once for every command that reads one."""

import dataclasses
import functools
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewbits.cli.output import print_note
from fewbits.io.options import ReadOptions, fold, listing

if TYPE_CHECKING:
    from fewbits.io import Items

DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet, JSON Lines, npy, npz, HDF5, MATLAB, fvecs, bvecs or fbin file, or a "
        "folder of images with a subfolder for each class.",
    ),
]

_EXTRACTORS = {"dct": "DCT", "dwt": "DWT", "cnn": "CNN", "text": "Text"}


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@dataclasses.dataclass(frozen=True)
class InputOptions:
    """One field an option. Those that `ReadOptions` also has go to the reader."""

    features: Annotated[
        str | None,
        _option("NAME", "Make vectors from images by dct, dwt or cnn; takes settings as in dwt:level=2."),
    ] = None
    model: Annotated[
        str | None, _option("NAME", "The timm model for cnn, or the sentence-transformers model for text.")
    ] = None
    id_column: Annotated[str | None, _option("NAME", "The column or array of ids.  [default: id]")] = None
    label_column: Annotated[
        str | None, _option("NAME", "The labels' column or array.  [default: label, class, category, target]")
    ] = None
    text_column: Annotated[str | None, _option("NAME", "The column of text to embed.")] = None
    vector_columns: Annotated[
        str | None, _option("NAMES", "The columns of the vectors, as in a,b,c or 'x*', or their array.")
    ] = None
    labels: Annotated[Path | None, _option("FILE", "A second file that holds the labels.")] = None
    label_separator: Annotated[str | None, _option("TEXT", "What divides several labels in a cell.")] = None
    split: Annotated[str | None, _option("train|test", "Only these rows of a file that marks them.")] = None
    delimiter: Annotated[str | None, _option("CHARACTER", "What divides the cells of a text table.")] = None
    decimal: Annotated[
        str | None, _option(".|,", "The decimal mark; the other may then group thousands.")
    ] = None
    encoding: Annotated[str | None, _option("NAME", "For text that is not UTF-8, UTF-16 or cp1252.")] = None
    skip_rows: Annotated[int | None, _option("N", "How many lines stand above the table.")] = None
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None

    @property
    def for_reader(self) -> dict[str, Any]:
        """The options given, as keywords of `fewbits.io.read`."""
        known = {field.name for field in dataclasses.fields(ReadOptions)}
        return {name: value for name, value in vars(self).items() if name in known and value is not None}

    def extractor(self, sample: "Items") -> Any:
        """The unfitted extractor that the options ask for, or None. Text needs no asking."""
        from fewbits import features
        from fewbits.experiments.specs import parse_spec
        from fewbits.validation import check_choice

        spec = self.features or ("text" if sample.kind == "text" else "cnn" if self.model else None)
        if spec is None:
            return None
        name, settings = parse_spec(spec)
        check_choice("--features", name.lower(), _EXTRACTORS)
        if (takes := "text" if name.lower() == "text" else "images") != sample.kind:
            raise ValueError(f"--features {name} takes {takes}, but the input holds {sample.kind}")
        if self.model:
            settings["model"] = self.model
        return getattr(features, _EXTRACTORS[name.lower()])().set_params(**settings)

    def read_vectors(self, path: Path) -> "Items":
        """A whole labelled file, with the extractor applied."""
        from fewbits.io import read_batches
        from fewbits.io.items import concatenate
        from fewbits.io.values import as_tuple

        reading = read_batches(path, **self.for_reader)
        if reading.first.labels is None:
            raise ValueError(f"{path} has no labels; pass --label-column, or --labels for a second file")
        for note in reading.notes:
            print_note(note)
        extractor = self.extractor(reading.first)
        frozen = extractor and extractor.fit(reading.first.inputs).freeze()

        def extracted() -> Iterator["Items"]:
            for batch in reading.in_steps("Reading"):
                vectors = frozen.transform(batch.inputs) if frozen else batch.vectors
                yield dataclasses.replace(batch, inputs=vectors)

        items = concatenate(list(extracted()))
        note_look_alikes(label for labels in dict.fromkeys(items.labels or ()) for label in as_tuple(labels))
        return items


def note_look_alikes(labels: Iterable[str]) -> None:
    """Point out labels that were probably meant to be one, such as ``Hats`` and ``hats.``, or 1 and 1.0."""
    groups = defaultdict(list)
    for label in dict.fromkeys(labels):
        groups[re.sub(r"\.0*$", "", fold(label))].append(label)
    for group in [group for group in groups.values() if len(group) > 1][:5]:
        print_note(f"The labels {listing(group)} look alike, but are separate classes.")


def takes_input(command: Callable[..., None], leave_out: Collection[str] = ()) -> Callable[..., None]:
    """Turn a command's keyword parameter ``inputs: InputOptions`` into one option for each field."""
    fields = inspect.signature(InputOptions).parameters
    shared = {name: parameter for name, parameter in fields.items() if name not in leave_out}
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "inputs"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        inputs = InputOptions(**{name: arguments.pop(name) for name in shared})
        command(**arguments, inputs=inputs)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
