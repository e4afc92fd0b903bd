"""How long `import fusewise` takes after `import numpy`, in new processes.

python -m benchmarks.importing
"""

import statistics
import subprocess
import sys

RUNS, TARGET_MS = 21, 50
SOURCE = """
import time
start = time.perf_counter()
import numpy
between = time.perf_counter()
import fusewise
print(between - start, time.perf_counter() - between)
"""


def main():
    runs = [subprocess.check_output([sys.executable, "-c", SOURCE]).split() for _ in range(RUNS)]
    theirs, ours = (statistics.median(float(seconds) * 1e3 for seconds in column) for column in zip(*runs, strict=True))
    verdict = "met" if ours < TARGET_MS else "MISSED"
    print(f"NumPy takes {theirs:.1f} ms, and fusewise adds {ours:.1f} ms (target: under {TARGET_MS} ms, {verdict})")


if __name__ == "__main__":
    main()
