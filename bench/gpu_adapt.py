"""The GPU bundle's stage for snug.torch, which needs more of Python than the others do."""

import importlib
import importlib.util
import sys

from bench.gpu_stage import Skipped, Stage

OLDEST_PYTHON = (3, 11)


def try_adapt(stage: Stage) -> str:
    if sys.version_info[:2] < OLDEST_PYTHON:
        raise Skipped("snug's package needs Python 3.11")
    for module, name in (("torch", "PyTorch"), ("numpy", "NumPy")):
        if not importlib.util.find_spec(module):
            raise Skipped(f"python3 has no {name}")
    return importlib.import_module("bench.gpu_adapt_trial").try_each_net(stage)
