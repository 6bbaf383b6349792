from .encoder import Encoder as Encoder
from .magnitude import BinaryQuantizer as BinaryQuantizer
from .magnitude import Sparsifier as Sparsifier
from .magnitude import TernaryQuantizer as TernaryQuantizer
from .projection import SparseProjection as SparseProjection
