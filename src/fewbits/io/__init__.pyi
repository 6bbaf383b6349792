from .items import Items as Items
from .items import Reading as Reading
from .options import ReadOptions as ReadOptions
from .reader import read as read
from .reader import read_batches as read_batches
