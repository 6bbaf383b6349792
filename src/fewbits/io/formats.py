"""The formats, by the endings of their names."""

from pathlib import Path

_ENDINGS = {
    "delimited": ".csv .tsv .tab .txt",
    "json": ".jsonl .ndjson .json",
    "parquet": ".parquet .parq .pq",
    "npy": ".npy",
    "npz": ".npz",
    "hdf5": ".hdf5 .h5",
    "matlab": ".mat",
    "vecs": ".fvecs .bvecs .ivecs",
    "bin": ".fbin .u8bin .i8bin",
}
FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}
TABLES = ("delimited", "json", "parquet")


def format_of(path: Path) -> str:
    """The format of a file or folder that exists."""
    path.stat()
    if path.is_dir() or is_image(path):
        return "images"
    zipped = path.suffix.lower() == ".gz"
    name = FORMATS.get((path.with_suffix("") if zipped else path).suffix.lower())
    if name is None or (zipped and name not in ("delimited", "json")):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise ValueError("workbooks are not read; save the sheet as CSV")
        endings = ", ".join(FORMATS)
        raise ValueError(f"expected an image, a folder of images or a file that ends in one of {endings}")
    return name


def is_image(path: Path) -> bool:
    """Whether a file's name says that it is an image."""
    if path.suffix.lower() in FORMATS:  # Spares a table the time that Pillow takes to load.
        return False
    from fewbits.features.images import image_suffixes

    return path.suffix.lower() in image_suffixes()


def stem_of(path: Path) -> str:
    """The name of a file without its format's ending."""
    stem = (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem
    return stem.encode(errors="replace").decode()
