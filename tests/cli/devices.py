"""The devices that stand in for GPUs: PoCL, and the CUDA driver in tests/fake_cuda."""

import os
from pathlib import Path

from conftest import DRIVERS

A100, T4, GTX_1660 = "A100,8.0,40960,40000", "Tesla T4,7.5,15360,15000", "NVIDIA GeForce GTX 1660,7.5,6144,6000,sf"

# PoCL's compiler leaks, and replaces a thread's signal stack.
POCL = {
    "OCL_ICD_VENDORS": str(DRIVERS / "pocl"),
    "POCL_CACHE_DIR": str(DRIVERS / "cache"),
    "ASAN_OPTIONS": "detect_leaks=0:use_sigaltstack=0",
}


def cuda(cards=A100, visible="0,1,2,3", without=(), **variables):
    """The environment of a machine with these cards, and without the libraries whose names start so."""
    folder = Path(f"driver{'-'.join(without)}").resolve()
    folder.mkdir(exist_ok=True)
    for library in (DRIVERS / "cuda").iterdir():
        if not library.name.startswith(without) and not (folder / library.name).exists():
            os.symlink(library.resolve(), folder / library.name)
    return {
        "LD_LIBRARY_PATH": str(folder),
        "CUDA_VISIBLE_DEVICES": visible,
        "SNUG_CUBLAS_LIBRARY": "none" if "libcublas" in without else "",
        "SNUG_NCCL_LIBRARY": "none" if "libnccl" in without else "",
        "FAKE_CUDA_CARDS": cards,
        **{f"FAKE_CUDA_{name.upper()}": str(value) for name, value in variables.items()},
    }


def calls(log="calls.log"):
    return {name: int(count) for name, count in map(str.split, Path(log).read_text().splitlines())}


def reason(result, about):
    return next(line for line in result["plan"]["reasons"] if line.startswith(about))
