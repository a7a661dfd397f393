"""What the benchmarks share: running snug, timing commands, and printing results."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SNUG = ROOT / "build" / "snug"
WORK = Path(os.environ.get("SNUG_BENCH_WORK", ROOT / "build" / "bench"))
REAL_DATA = Path(os.environ.get("SNUG_DATA", ROOT.parent / "shared" / "data"))
BUNDLED_LIBRARIES = ROOT / "libraries"  # only in the GPU bundle
MIB = 1 << 20


@dataclass
class Timed:
    seconds: float
    output: str
    errors: str = ""

    def json(self) -> Any:
        return json.loads(self.output)


@dataclass
class Measured(Timed):
    peak_bytes: int = 0  # of the largest process


@dataclass
class Result:
    work: str
    measured: str
    target: str
    met: bool


def run(*command: object, **variables: str) -> Timed:
    """Runs a command, with these added to its environment, timing it from start to exit."""
    environment = os.environ | variables
    if command[0] == SNUG and BUNDLED_LIBRARIES.is_dir():
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(BUNDLED_LIBRARIES), os.getenv("LD_LIBRARY_PATH")]))
    start = time.perf_counter()
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, cwd=ROOT, env=environment
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"exit status {done.returncode} from {' '.join(map(str, command))}\n{done.stderr}")
    return Timed(seconds, done.stdout, done.stderr)


def mpirun(ranks: int) -> list[str]:
    """The words that start a command on that many ranks of this host, over loopback."""
    loopback = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    return ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", *loopback, "-n", str(ranks)]


def measure(*words: object, ranks: int = 1) -> Measured:
    """Runs snug under GNU time, because a process's peak begins at its parent's. It counts mapped pages too.
    One rank is a plain process, with no launcher to wait for."""
    peaks = WORK / "peaks.txt"
    peaks.unlink(missing_ok=True)
    launcher = mpirun(ranks) if ranks > 1 else []
    done = run(*launcher, "/usr/bin/time", "--append", "--output", peaks, "--format=%M", SNUG, *words)
    kibibytes = [int(line) for line in peaks.read_text().split()]
    if len(kibibytes) != ranks:
        raise RuntimeError(f"{ranks} ranks gave {len(kibibytes)} peaks")
    return Measured(done.seconds, done.output, done.errors, 1024 * max(kibibytes))


def usable_threads() -> int:
    return int(run(SNUG, "detect", "--json").json()["cpu"]["threads"])


def run_job(job: str, data: Path, *flags: object, **variables: str) -> Timed:
    """Runs a job into the benchmarks' one run folder."""
    shutil.rmtree(WORK / "run", ignore_errors=True)
    return run(SNUG, job, data, "--out", WORK / "run", "--json", *flags, **variables)


def train(data: Path, *flags: object, **variables: str) -> Timed:
    return run_job("train", data, *flags, **variables)


def has_real_data() -> bool:
    if not REAL_DATA.is_dir():
        print(f"skipped, as there is no real data in {REAL_DATA}; SNUG_DATA names another folder")
    return REAL_DATA.is_dir()


def print_results(results: list[Result]) -> None:
    print("\n| Work | Measured | Target | Met |\n|---|---|---|---|")
    for result in results:
        print(f"| {result.work} | {result.measured} | {result.target} | {'yes' if result.met else 'NO'} |")
