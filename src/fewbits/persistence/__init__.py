"""Saving encoders and estimators as JSON and arrays, without pickle."""

from fewbits.persistence.archive import DamagedFileError, NewerFormatError, from_bytes, load, save, to_bytes

__all__ = ["DamagedFileError", "NewerFormatError", "from_bytes", "load", "save", "to_bytes"]
