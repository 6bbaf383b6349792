"""Feature extractors: images and text to float32 rows."""

import lazy_loader

# Lazy, so that a saved extractor loads without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
