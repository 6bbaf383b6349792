"""A folder of shards on any fsspec path: Parquet parts, the encoder, and a manifest that is written last."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any

import fsspec

from fewbits.persistence import DamagedFileError, NewerFormatError

FORMAT_VERSION = 1

# Readers of Parquet folders skip names that start with an underscore.
ENCODER = "_encoder.npz"
MANIFEST = "_manifest.json"
_REPLACEMENT = "_unfinished-replacement"
_OWN_NAMES = re.compile(r"part-\d+\.parquet|_part-\d+\.json|_encoder\.npz|_manifest\.json|_unfinished-\w+")


@dataclass(frozen=True)
class Part:
    """The receipt for one part: what it was made from, and what it holds."""

    source: str | None
    digest: str
    n_rows: int
    labels: list[str]


@dataclass(frozen=True)
class Manifest:
    encoder_digest: str
    parts: list[Part]


def digest_of(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()


def part_name(number: int) -> str:
    return f"part-{number:05}.parquet"


def receipt_name(number: int) -> str:
    return f"_part-{number:05}.json"


class Folder:
    """Whole files in one folder. It can be sent to workers."""

    def __init__(self, url: str | os.PathLike[str], storage_options: dict[str, Any] | None) -> None:
        self.url = os.fspath(url)
        self._filesystem, root = fsspec.url_to_fs(self.url, **storage_options or {})
        self._root = root.rstrip("/")

    def names(self) -> set[str]:
        self._filesystem.invalidate_cache()
        if not self._filesystem.exists(self._root):
            return set()
        return {path.rstrip("/").rpartition("/")[2] for path in self._filesystem.ls(self._root, detail=False)}

    def claim(self) -> None:
        """Make the folder, unless it holds anything that a job of ours did not write."""
        names = {name for name in self.names() if not name.startswith((".", "_unfinished-"))}
        if names and (ENCODER not in names or not all(map(_OWN_NAMES.fullmatch, names))):
            raise FileExistsError(f"{self.url} holds other files: choose a new or empty folder")
        self._filesystem.makedirs(self._root, exist_ok=True)

    def write(self, name: str, data: Any) -> None:
        """The name appears only once the data is whole."""
        scratch = f"{self._root}/_unfinished-{uuid.uuid4().hex}"
        self._filesystem.pipe_file(scratch, bytes(data))
        self._filesystem.mv(scratch, f"{self._root}/{name}")

    def read(self, name: str, digest: str | None = None) -> bytes:
        data = self._filesystem.cat_file(f"{self._root}/{name}")
        if digest is not None and digest_of(data) != digest:
            raise DamagedFileError(f"{self.url}/{name} is damaged or was replaced: run the encoding again")
        return data

    def keep_only(self, kept: set[str]) -> None:
        """Remove what earlier jobs left."""
        for name in self.names() - kept:
            if _OWN_NAMES.fullmatch(name):
                self._filesystem.rm(f"{self._root}/{name}", recursive=name == _REPLACEMENT)

    def replacement(self) -> "Folder":
        """A folder inside this one, which readers skip, for files that are to take the place of its own."""
        inner = copy(self)
        inner.url, inner._root = f"{self.url}/{_REPLACEMENT}", f"{self._root}/{_REPLACEMENT}"
        self._filesystem.makedirs(inner._root, exist_ok=True)
        return inner

    def take(self, replacement: "Folder", names: Iterable[str]) -> None:
        """Move these files in. The folder is unfinished until it gets a new manifest."""
        self._filesystem.rm_file(f"{self._root}/{MANIFEST}")
        for name in names:
            self._filesystem.mv(f"{replacement._root}/{name}", f"{self._root}/{name}")

    def write_manifest(self, manifest: Manifest) -> None:
        contents = asdict(manifest)
        checksum = digest_of(json.dumps(contents).encode())
        self.write(MANIFEST, json.dumps({"version": FORMAT_VERSION, "digest": checksum, **contents}).encode())

    def read_manifest(self) -> Manifest:
        if MANIFEST not in (names := self.names()):
            reason = "is unfinished: run the encoding again" if ENCODER in names else "holds no shards"
            raise FileNotFoundError(f"{self.url} {reason}")
        try:
            contents = json.loads(self.read(MANIFEST))
            if (version := contents.pop("version")) <= FORMAT_VERSION:
                if contents.pop("digest") != digest_of(json.dumps(contents).encode()):
                    raise ValueError("it fails its checksum")
                return Manifest(contents["encoder_digest"], [Part(**part) for part in contents["parts"]])
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise DamagedFileError(f"{self.url}/{MANIFEST} is damaged: {error}") from error
        raise NewerFormatError(self.url, version, FORMAT_VERSION)
