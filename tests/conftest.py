import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]

# Numba does not notice an edit to a kernel's callee in another file, so key its cache by all the kernels.
_sources = b"".join(path.read_bytes() for path in sorted((ROOT / "src/fewbits/kernels").glob("*.py")))
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache" / hashlib.sha256(_sources).hexdigest()[:16])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


@pytest.fixture
def run(capsys):
    """Run the command line in this process; return its status, standard output and standard error."""
    from fewbits.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
