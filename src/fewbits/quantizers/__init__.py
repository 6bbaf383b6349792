"""Ternary, binary and sparse real codes, sparse projections, and chains of them."""

import lazy_loader

# Lazy, so that a saved encoder's stages load without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
