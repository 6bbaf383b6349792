from .dsboh import DSBOH as DSBOH
from .online import OnlineHasher as OnlineHasher
