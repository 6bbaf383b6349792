"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def whole_file(path: Path, *, overwrite: bool, source: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path beside `path`. If the block succeeds, that file durably takes the name `path`.

    It has the permissions of the file that it replaces, or else none that its `source` lacks.
    """
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if not overwrite and path.exists():
        raise FileExistsError(f"{path} already exists")
    if path.exists() and not path.is_file():  # The rename would put a file in a device's or a pipe's place.
        raise OSError(f"cannot write {path}: it is not an ordinary file")
    scratch = path.with_name(f".fewbits-{secrets.token_hex(8)}.partial")
    try:
        mode = (source.stat().st_mode & 0o666) | 0o600 if source else 0o666
        scratch.touch(0o600 if path.exists() else mode, exist_ok=False)
        if source:
            _join_group(scratch, source)
        yield scratch
        _sync(scratch, os.O_RDWR)
        if overwrite:
            with suppress(FileNotFoundError):
                scratch.chmod(path.stat().st_mode)
                _join_group(scratch, path)
            scratch.replace(path)
        else:
            _rename_exclusively(scratch, path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            scratch.unlink()
    with suppress(OSError):  # Windows cannot open a folder.
        _sync(path.parent, os.O_RDONLY)


def _join_group(file: Path, model: Path) -> None:
    """Permissions meant for the model's group must not go to another."""
    status, group = file.stat(), model.stat().st_gid
    if status.st_gid != group:
        try:
            os.chown(file, -1, group)
        except OSError:  # We are not in that group, so ours gets only what everyone has.
            with suppress(OSError):  # Some file systems have no permissions.
                file.chmod(status.st_mode & (~0o070 | (status.st_mode & 0o007) << 3))


def _rename_exclusively(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # This file system has no hard links, so claim the name first.
        target.touch(exist_ok=False)
        source.replace(target)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
