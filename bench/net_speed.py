"""Training speed of the nets on the CPU, against PyTorch's."""

from statistics import median

from bench.harness import Result, usable_threads
from bench.nets import RACES, Race
from bench.speed import REPEATS


def run_race(race: Race) -> Result:
    """After the first round, only PyTorch's quicker method runs again."""
    threads = usable_threads()
    ours: list[float] = []
    rates: dict[str, list[float]] = {"eager": [], "compiled": []}
    racing = list(rates)
    for _ in range(REPEATS):
        ours.append(race.samples * race.epochs / race.snug_seconds(race.epochs, "--threads", threads, "--no-gpu"))
        for method in racing:
            rates[method].append(race.torch_rate(race.epochs, threads, method))
        racing = [max(rates, key=lambda method: median(rates[method]))]
    theirs = ", ".join(f"{method} {median(each):,.0f}" for method, each in rates.items())
    print(f"{race.name}: snug {median(ours):,.0f} samples a second; PyTorch {theirs}")
    ratio = median(ours) / median(rates[racing[0]])
    return Result(f"{race.name}: speed over PyTorch", f"{ratio:.2f}x", f"{race.target}x", ratio >= race.target)


def net_speed() -> list[Result]:
    return [run_race(race) for race in RACES]
