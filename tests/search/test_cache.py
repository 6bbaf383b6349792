import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from fewbits.kernels.layout import read_codes
read_codes(np.zeros((1, 8, 8), np.int64), np.zeros(1, sys.argv[1]), np.ones((1, 1), np.uint8))
"""


def test_compiling_is_announced_and_kept_for_each_signature(tmp_path):
    def message(row_type):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", PROGRAM, row_type]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr

    assert "Compiling" in message("int64")
    assert "Compiling" in message("int32")
    assert message("int64") == ""
    assert sorted(path.suffix for path in tmp_path.rglob("*.nb?")) == [".nbc", ".nbc"]
