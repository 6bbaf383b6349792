"""Hashers that learn from a labelled stream, and the mathematics that they share with the baselines."""

import lazy_loader

# Lazy, so that opening a frozen encoder does not import scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
