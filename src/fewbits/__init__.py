"""Binary and ternary codes, learned from a labelled stream, for fast search and classification."""

import lazy_loader

# The public names are in __init__.pyi. Each loads at first use, so a program pays only for what it calls.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
