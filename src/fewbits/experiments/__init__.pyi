from .evaluation import evaluate as evaluate
from .protocol import Protocol as Protocol
from .quantizer_sweep import sweep as sweep
from .report import Report as Report
from .results import Evaluation as Evaluation
from .results import Trial as Trial
from .sweep_result import SweepResult as SweepResult
