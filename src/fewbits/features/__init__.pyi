from .estimators import CNN as CNN
from .estimators import DCT as DCT
from .estimators import DWT as DWT
from .estimators import Text as Text
from .extractor import FrozenExtractor as FrozenExtractor
