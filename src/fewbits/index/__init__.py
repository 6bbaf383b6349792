"""Exact search over packed codes."""

from fewbits.index.exact import Index

__all__ = ["Index"]
