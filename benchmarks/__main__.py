"""Time every feature beside its peer. Each part is a module that can also be run alone, with options."""

import argparse
import subprocess
import sys
from pathlib import Path

DATA = "{data}"
PARTS = {
    "search": ["search"],
    "limits": ["limits"],
    "scoring": ["scoring"],
    "growth": ["growth"],
    "command-line": ["command_line", "startup", "reading"],
    "hashers": ["hashing", "times", DATA],
    "baselines": ["baselines", "times", DATA],
    "classifiers": ["classification", DATA],
    "collection": ["collection", DATA],
    "cluster": ["cluster", DATA],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, help="the folder of data sets that docs/performance.md lists")
    options = parser.parse_args()
    for name in options.only:
        module, *arguments = PARTS[name]
        if DATA in arguments and options.data is None:
            print(f"\n== {name}: skipped, since it needs --data")
            continue
        print(f"\n== {name}", flush=True)
        arguments = [argument.format(data=options.data) for argument in arguments]
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)


if __name__ == "__main__":
    main()
