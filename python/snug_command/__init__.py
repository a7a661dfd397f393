"""The `snug` command of a wheel. It is a package apart so that starting it does not import NumPy."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

ENDING = "dylib" if sys.platform == "darwin" else "so"


def package_file(package: str, name: str) -> Path | None:
    found = find_spec(package)
    path = Path(found.origin).parent / name if found and found.origin else None
    return path if path and path.exists() else None


def point_to_engines() -> None:
    """Has libsnug use the XGBoost, LightGBM and carquet that are installed beside it, without importing them."""
    for package, stem in (("xgboost", "lib/libxgboost"), ("lightgbm", "lib/lib_lightgbm"), ("carquet", "libcarquet")):
        if path := package_file(package, f"{stem}.{ENDING}"):
            os.environ.setdefault(f"SNUG_{package.upper()}_LIBRARY", str(path.resolve()))


def point_to_nvidia_wheels() -> None:
    """Tells libsnug where this Python has NVIDIA's wheels, for their cuBLAS. The current folder does not count."""
    folders = [Path(entry) for entry in sys.path if os.path.isabs(entry) and os.path.isdir(f"{entry}/nvidia")]
    sites = [str(folder) for folder in folders if not folder.samefile(os.curdir)]
    if sites:
        os.environ.setdefault("SNUG_SITE_PACKAGES", os.pathsep.join(sites))


def point_to_python() -> None:
    """Has libsnug download with this Python's huggingface_hub. A frozen program is no Python."""
    if sys.executable and not getattr(sys, "frozen", False):
        os.environ.setdefault("SNUG_PYTHON", sys.executable)


def main() -> None:
    program = package_file("snug", "_native/bin/snug")
    if program is None:
        sys.exit("snug: error: the package has no compiled command; install it again with pip")
    point_to_engines()
    point_to_nvidia_wheels()
    point_to_python()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(program, ["snug", *sys.argv[1:]])
