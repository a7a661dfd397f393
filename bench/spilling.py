"""Training, predicting, evaluating and explaining on a table that is several times the budget."""

import shutil
from statistics import median

from bench.harness import MIB, WORK, Measured, Result, measure
from bench.large_table import TRAINING, large_table

REPEATS = 3
MOST_SLOWDOWNS = {4: 2, 10: 4}  # by how many times the budget the file is
PREDICTING_BYTES = 64 * MIB
NET = ("--target=y", "--model=mlp", "--epochs=2", "--threads=2")


def measure_on_cpu(*words: object) -> Measured:
    return measure(*words, "--json", "--no-gpu")


def train_within(budget: int) -> tuple[Measured, bytes]:
    """With a budget of 0, in plenty of memory."""
    shutil.rmtree(WORK / "run", ignore_errors=True)
    flags = [f"--memory={budget}"] if budget else []
    done = measure_on_cpu("train", large_table(), *TRAINING, "--out", WORK / "run", *flags)
    return done, (WORK / "run" / "model.json").read_bytes()


def predict() -> Result:
    out = WORK / "large_predictions.csv"
    out.unlink(missing_ok=True)
    done = measure_on_cpu("predict", WORK / "run", large_table(), "--out", out)
    measured = f"{done.peak_bytes / MIB:.0f} MiB, in {done.seconds:.1f} s"
    return Result("predicting it, with no budget", measured, "under 64 MiB", done.peak_bytes < PREDICTING_BYTES)


def inspect(job: str, budget: int) -> Result:
    words = [job, WORK / "run", large_table()]
    free, within = measure_on_cpu(*words), measure_on_cpu(*words, f"--memory={budget}")
    is_same = free.output == within.output
    return Result(
        f"`snug {job}` on it, with no budget and under {budget / MIB:.0f} MiB",
        f"{free.peak_bytes / MIB:.0f} MiB, in {free.seconds:.1f} s; {within.peak_bytes / MIB:.0f} MiB, "
        f"in {within.seconds:.1f} s; {'the same' if is_same else 'ANOTHER'} result",
        "under 64 MiB; inside the budget, the same result",
        is_same and free.peak_bytes < PREDICTING_BYTES and within.peak_bytes <= budget,
    )


def train_net(*flags: str) -> tuple[Measured, bytes]:
    shutil.rmtree(WORK / "net", ignore_errors=True)
    done = measure_on_cpu("train", large_table(), *NET, "--out", WORK / "net", *flags)
    return done, (WORK / "net" / "model.safetensors").read_bytes()


def net_within(budget: int) -> Result:
    (free, expected), (within, model) = train_net(), train_net(f"--memory={budget}")
    disk_bytes = within.json()["plan"]["disk_bytes"]
    return Result(
        f"two epochs of an MLP, with no budget and under {budget / MIB:.0f} MiB",
        f"{free.peak_bytes / MIB:.0f} MiB, in {free.seconds:.1f} s; {within.peak_bytes / MIB:.0f} MiB, "
        f"in {within.seconds:.1f} s, and {disk_bytes / MIB:.0f} MiB of disk; "
        f"{'the same' if model == expected else 'ANOTHER'} model",
        "inside the budget, the same model",
        model == expected and within.peak_bytes <= budget,
    )


def streaming() -> list[Result]:
    size = large_table().stat().st_size
    train_within(0)
    return [inspect("evaluate", size // 20), inspect("explain", size // 20), net_within(size // 10)]


def spilling() -> list[Result]:
    budgets = {0: 0} | {parts: large_table().stat().st_size // parts for parts in MOST_SLOWDOWNS}
    rounds = [{parts: train_within(budget) for parts, budget in budgets.items()} for _ in range(REPEATS)]
    seconds = {parts: median(each[parts][0].seconds for each in rounds) for parts in budgets}
    peaks = {parts: max(each[parts][0].peak_bytes for each in rounds) for parts in budgets}
    print(f"spilling: in memory {seconds[0]:.1f} s, {peaks[0] / MIB:.0f} MiB")
    results = []
    for parts, most in MOST_SLOWDOWNS.items():
        is_same = all(each[parts][1] == each[0][1] for each in rounds)
        disk_bytes = rounds[0][parts][0].json()["plan"]["disk_bytes"]
        slowdown = seconds[parts] / seconds[0]
        results.append(
            Result(
                f"2,000,000 x 50 under 1/{parts} of its file, {budgets[parts] / MIB:.0f} MiB",
                f"{seconds[parts]:.1f} s, {slowdown:.2f}x; {peaks[parts] / MIB:.0f} MiB, "
                f"and {disk_bytes / MIB:.0f} MiB of disk; {'the same' if is_same else 'ANOTHER'} model",
                f"at most {most}x, inside the budget, the same model",
                is_same and slowdown <= most and peaks[parts] <= budgets[parts],
            )
        )
    return [*results, predict()]
