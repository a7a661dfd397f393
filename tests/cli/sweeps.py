"""bench/memory_sweep.py, which measures a job's peak as the kernel does."""

import importlib
import sys

from conftest import BUILD, ROOT

sys.path.insert(0, str(ROOT))
sweeping = importlib.import_module("bench.memory_sweep")


def make_sweep(snug):
    return sweeping.Sweep(BUILD / "snug", snug.folder, sweeping.SMALL)
