"""Print every table of docs/performance.md: `python benchmarks/run.py`."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    for name in ("deriving", "evaluators", "features", "printing", "claims"):
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
