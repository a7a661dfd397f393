"""Training speed of the nets on the CPU, against PyTorch's."""

from statistics import median

from bench.harness import Result, usable_threads
from bench.nets import RACES, Race
from bench.speed import REPEATS


def run_race(race: Race) -> Result:
    threads = usable_threads()
    ours, theirs = [], []
    for _ in range(REPEATS):
        ours.append(race.samples * race.epochs / race.snug_seconds(race.epochs, "--threads", threads, "--no-gpu"))
        theirs.append(race.torch_rate(race.epochs, threads, "cpu"))
    print(f"{race.name}: snug {median(ours):,.0f} samples a second, PyTorch {median(theirs):,.0f}")
    ratio = median(ours) / median(theirs)
    return Result(f"{race.name}: speed over PyTorch", f"{ratio:.2f}x", f"{race.target}x", ratio >= race.target)


def net_speed() -> list[Result]:
    return [run_race(race) for race in RACES]
