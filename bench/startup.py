"""`snug detect` against `import torch`."""

import os
import sys
import tempfile
from statistics import median
from unittest import mock

from bench.harness import SNUG, Result, run

TIMED_IMPORT = "import time; start = time.perf_counter(); import torch; print(time.perf_counter() - start)"


def startup() -> list[Result]:
    """The target is for a machine with no OpenCL platform, so the one that the tests install is hidden."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, OCL_ICD_VENDORS=empty):
        pairs = [(run(SNUG, "detect").seconds, float(run(sys.executable, "-c", TIMED_IMPORT).output)) for _ in range(7)]
    ours, torch = (median(seconds) for seconds in zip(*pairs, strict=True))
    print(f"startup: snug detect {ours * 1000:.1f} ms, import torch {torch:.2f} s")
    return [Result("`snug detect` against `import torch`", f"1/{torch / ours:.0f}", "under 1/50", ours * 50 < torch)]
