"""Jobs keep to their budgets from start to exit, as the kernel measures them."""

import json
import random
import sys
from pathlib import Path

import pytest
from conftest import ROLES, unsanitised
from sweeps import make_sweep, sweeping


@pytest.fixture
def sweep(snug):
    return make_sweep(snug)


@unsanitised
@pytest.mark.parametrize("case", [case for case in sweeping.CASES if case.quick], ids=lambda case: case.name)
def test_a_job_fits_its_budget_or_is_refused_at_once(sweep, case):
    assert sweep.judge(case).faults == []


def test_the_sweep_sees_a_job_that_passes_its_budget_or_fails_late(snug):
    program = snug.folder / "greedy"
    lines = ["import sys", "held = b'x' * (40 << 20)", "print('training: 2 rounds', file=sys.stderr)", "sys.exit(3)"]
    program.write_text("\n".join([f"#!{sys.executable}", *lines]))
    program.chmod(0o755)
    verdict = sweeping.Verdict()
    sweeping.Sweep(program, snug.folder, sweeping.SMALL).hold([], 30 << 20, False, verdict)
    assert ["peaks at" in verdict.faults[0], "only after training" in verdict.faults[1]] == [True, True]


@unsanitised
def test_a_refusal_names_the_stage_that_needs_the_most(snug, sweep):
    words = sweep.command(next(case for case in sweeping.CASES if case.shape == "steps"))
    snug.refuses(*words, "--memory=10M", saying="scores and reports", status=3)


@unsanitised
def test_classes_that_grow_at_once_are_in_the_plan(snug, sweep):
    rows = "".join(f"{i % 97},{i % 89},k{i * 7 % 12}\n" for i in range(60000))
    (snug.folder / "classes.csv").write_text("a,b,y\n" + rows)
    words = ["train", str(snug.folder / "classes.csv"), "--target=y", "--set=n_estimators=2", "--threads=12"]
    done = sweep.attempt(words)
    assert done.peak_bytes <= json.loads(done.output)["plan"]["bytes"]


@unsanitised
def test_a_nets_probabilities_are_in_the_plan(sweep):
    sweep.scale = sweeping.LARGE
    assert sweep.judge(sweeping.Case("train", "mlp", "classes")).faults == []


@unsanitised
def test_the_gaps_between_many_small_blocks_count_towards_the_budget(sweep):
    sweep.scale = sweeping.LARGE
    done = sweep.attempt(sweep.command(sweeping.Case("folds", "trees", "categories")), 56 << 20)
    assert done.status in (0, sweeping.DOES_NOT_FIT)
    assert done.peak_bytes <= 56 << 20


@unsanitised
def test_many_threads_are_in_the_plan(sweep):
    words = ["train", str(sweep.table("rows")), "--target=y", "--model=mlp", "--epochs=1", "--batch-size=8192"]
    done = sweep.attempt([*words, "--set=hidden=8", "--threads=96"])
    assert done.peak_bytes <= json.loads(done.output)["plan"]["bytes"]


@unsanitised
def test_a_backtest_saves_a_model_larger_than_its_budget(snug, sweep):
    Path("steps.csv").write_text("\n".join(sweeping.series(random.Random(1), 20, 150)))
    deep = ["--set=n_estimators=110", "--set=max_depth=20", "--set=early_stopping_rounds=0", "--set=subsample=1"]
    done = sweep.attempt(["backtest", "steps.csv", *ROLES, "--test-start=2000-01-10", "--save-models", *deep], 13 << 20)
    assert done.status == 0, done.errors
    assert done.peak_bytes <= 13 << 20 < Path(json.loads(done.output)["run"], "model.json").stat().st_size


@unsanitised
def test_the_whole_peak_of_the_command_is_its_own(snug, data):
    result = snug.train(data)
    assert result["own_peak_bytes"] == result["peak_bytes"] > 0


@unsanitised
def test_a_query_over_long_repeated_text_keeps_to_the_budget(sweep):
    rows = [f"{'abc'[row % 3] * 3000},{row},{row % 7}" for row in range(6000)]
    Path("long.csv").write_text("\n".join(["note,x,y", *rows]))
    words = ["train", "long.csv", "--target=y", "--set=n_estimators=2", "--query=SELECT * FROM data ORDER BY x DESC"]
    done = sweep.attempt(words, 32 << 20)
    assert done.status == 0, done.errors
    assert done.peak_bytes <= 32 << 20


@unsanitised
def test_a_wide_table_loads_in_little_more_than_its_cells_or_is_told_what_else_it_takes(snug):
    Path("wide.csv").write_text("\n".join(sweeping.numbers(random.Random(1), 60, 20_000)))
    words = ["plan", "wide.csv", "--target=y", "--features=x0", "--threads=2"]
    snug(*words, "--memory=33M")
    snug.refuses(
        *words, "--derive=all", "--memory=25M", saying="for the program and for reading 20,001 columns", status=3
    )
