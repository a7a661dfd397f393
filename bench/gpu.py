"""The benchmark nets on a GPU, against eager PyTorch there and snug on the CPU.

Usage: python -m bench.gpu DEVICE
"""

import importlib.util
import sys

from bench.harness import SNUG, WORK, Result, print_results, run, usable_threads
from bench.nets import RACES, Race

TIMED_SECONDS = 3


def snug_rate(race: Race, device: str) -> float:
    """Two lengths are timed, so that starting the device drops out, as it does for PyTorch."""
    race.snug_seconds(1, "--device", device)
    short = race.snug_seconds(1, "--device", device)
    epochs = 1
    while True:
        epochs *= 4
        extra = race.snug_seconds(1 + epochs, "--device", device) - short
        if extra > TIMED_SECONDS:
            return race.samples * epochs / extra


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    found = run(SNUG, "detect", "--json", "--device", sys.argv[1]).json()
    device, torch_device = found["selected"], found["recommended"]["torch"]["device"]
    racing_torch = importlib.util.find_spec("torch") is not None and torch_device != "cpu"
    name = next(each["name"] for each in found["devices"] if each["id"] == device)
    print(f"{device} is {name}" + ("" if racing_torch else "; there is no PyTorch for it"))
    results = []
    for race in RACES:
        ours, others = snug_rate(race, device), [("snug on the CPU", snug_rate(race, "cpu"), 4.5)]
        if racing_torch:
            others.append(("PyTorch", race.torch_rate(race.epochs, usable_threads(), torch_device), 3))
        for peer, rate, aim in others:
            print(f"{race.name}: {ours:,.0f} samples a second; {peer} {rate:,.0f}", flush=True)
            results.append(Result(f"{race.name}: over {peer}", f"{ours / rate:.2f}x", f"{aim}x", ours >= aim * rate))
    print_results(results)


if __name__ == "__main__":
    main()
