"""Trees whose rows are shared among real MPI ranks: on loopback, and across hosts made of network namespaces."""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROLES, make_games, write_lines, write_table
from devices import reason
from test_sharing import launch, lose_a_rank, on_ranks

HOSTS = Path(__file__).with_name("hosts.sh")
ONE_THREAD = "--threads=1"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Enough rows for each of three ranks to hold some. They are sorted by x, and `gappy` has missing values."""
    draw = random.Random(1)
    rows = []
    for index in range(12000):
        x, shop, gappy = index / 1200, draw.randrange(300), draw.gauss(0, 1)
        y = x + shop % 7 + 2 * gappy + draw.gauss(0, 3)
        row = {"x": x, "shop": f"s{shop}", "gappy": "" if index % 5 == 0 else round(gappy, 4), "w": 1 + index % 3}
        rows.append({**row, "y": round(y, 3), "won": int(y > 12), "tier": "abc"[(y > 5) + (y > 11)]})
    return write_table(tmp_path_factory.mktemp("ranks") / "table.csv", rows)


def learnt(result):
    return Path(result["run"], "model.json").read_bytes(), result["metrics"], result["rounds"]


def finish(process):
    with process:
        try:
            return process.communicate(timeout=120)
        finally:
            process.terminate()


def settings(**values):
    return [f"--set={name}={value}" for name, value in values.items()]


FEATURES = "--features=x,shop,gappy"
TRAININGS = {
    "early stopping": ["--target=y", "--weight=w", *settings(learning_rate=0.5, early_stopping_rounds=3, max_depth=4)],
    "two classes, folds and a refit": [
        "--target=won",
        "--class-weight=balanced",
        "--folds=2",
        *settings(n_estimators=4, subsample=0.7, colsample_bynode=0.7),
    ],
    "bags of three classes": ["--target=tier", "--bags=2", *settings(n_estimators=3, extra_trees_share=0.5)],
}


@pytest.mark.parametrize("training", TRAININGS)
def test_three_ranks_grow_the_trees_of_one_process(snug, table, training):
    words = ["train", table, FEATURES, *TRAININGS[training]]
    shared = on_ranks(snug, 3, *words, ONE_THREAD)
    assert "a share of the rows" in reason(shared, "ranks 3")
    assert learnt(shared) == learnt(snug.json(*words, "--out=alone"))


def test_the_default_model_is_the_same_though_a_rank_has_no_rows(snug, data):
    shared = on_ranks(snug, 2, "train", data, "--target=y", ONE_THREAD)
    assert (shared["plan"]["ranks"], shared["bags"]) == (2, 5)
    assert learnt(shared) == learnt(snug.train(data, plain=True))


def test_ranks_share_the_rows_of_a_time_series(snug):
    words = ["train", write_table("games.csv", make_games(players=40, days=200)), *ROLES, "--set=n_estimators=3"]
    assert learnt(on_ranks(snug, 2, *words, ONE_THREAD)) == learnt(snug.json(*words, "--out=alone"))


def test_an_engine_that_cannot_share_says_so(snug, data):
    words = ["train", data, "--target=y", "--model=linear"]
    output, errors = finish(launch(snug, 2, *words, "--out=shared"))
    assert "rank 0 does this one alone" in errors
    assert json.loads(output)["metrics"] == snug.json(*words, "--out=alone")["metrics"]


@pytest.fixture(scope="module")
def wide_lines():
    """Its cells take 17 MiB, so that ranks share one copy. Its text is several blocks, and is not all rows."""
    draw = random.Random(2)
    header = ",".join(["note", *(f"x{column}" for column in range(60)), "y"])
    cells = [draw.choices(["1.5", "-999", "", *map(str, range(40))], k=60) for _ in range(500)]
    lines = [f"n{row % 7},{','.join(cells[row % 500])},{row % 500 + draw.randrange(50)}" for row in range(37000)]
    lines[9000] = lines[9000].replace("n5", '"two\nlines"')
    lines[20000:20000] = ["", header]
    return [header, *lines, "", "Source: made up"]


WIDE = ["--target=y", "--na=-999", ONE_THREAD, *settings(n_estimators=2, max_depth=3)]


def on_unlike_ranks(snug, first, second):
    """The result and the notices of two ranks, each with flags of its own."""
    snug.runs += 1
    both = [*WIDE, f"--out=run{snug.runs}"]
    output, errors = finish(
        launch(snug, 1, "train", *first, *both, "--json", ":", "-n", 1, snug.program, "train", *second, *both)
    )
    assert output, errors
    return json.loads(output), errors


def notes(errors):
    return [line for line in errors.splitlines() if line.startswith("note: ")]


MPI_MEBIBYTES = 12  # which the plan counts with the table
TIGHT = "--memory=48M"  # too little for a rank to keep its part of that table in memory


def shared_mebibytes(result):
    """What rank 0 holds of a table in shared memory."""
    assert "disk_bytes" not in result["plan"]
    return float(re.search(r"table ([\d.]+) MiB with the rest shared", reason(result, "memory"))[1]) - MPI_MEBIBYTES


def test_the_ranks_of_a_host_read_one_table_between_them(snug, wide_lines):
    wide = write_lines("wide.csv", wide_lines)
    alone = snug.json("train", wide, *WIDE, "--out=alone")
    assert len(notes(snug.last.stderr)) >= 2
    shared, errors = on_unlike_ranks(snug, [wide], [wide, TIGHT])
    assert (learnt(shared), notes(errors)) == (learnt(alone), notes(snug.last.stderr))
    assert 8 < shared_mebibytes(shared) < 12  # half of the columns, while the other half are on disk

    spilled, errors = on_unlike_ranks(snug, [wide, TIGHT], [wide])
    assert (learnt(spilled), notes(errors)) == (learnt(alone), notes(snug.last.stderr))
    assert 8 << 20 < spilled["plan"]["disk_bytes"] < 12 << 20

    apart, _ = on_unlike_ranks(snug, [wide], [shutil.copy(wide, "copy.csv")])
    assert learnt(apart) == learnt(alone)
    assert apart["plan"]["disk_bytes"] > 16 << 20


def test_a_table_that_outgrows_shared_memory_goes_to_disk(snug):
    """Its first rows are long, so it seems to have under a third of the rows that it has."""
    draw = random.Random(3)
    cells = [draw.choices("0123456789", k=12) for _ in range(997)]
    long_rows = [",".join(f"{cell}.250000" for cell in row) for row in cells]
    header = ",".join([*(f"x{column}" for column in range(11)), "y"])
    path = write_lines("growing.csv", [header, *long_rows * 45, *[",".join(row) for row in cells] * 650])
    alone = learnt(snug.json("train", path, *WIDE, "--out=alone"))
    roomy, _ = on_unlike_ranks(snug, [path], [path])
    assert learnt(roomy) == alone
    assert 28 < shared_mebibytes(roomy) < 54  # with the labels, but not what the columns took before they moved
    tight, _ = on_unlike_ranks(snug, [path, "--memory=62M"], [path, "--memory=62M"])
    assert learnt(tight) == alone
    assert tight["plan"]["disk_bytes"] > 28 << 20


def test_dates_that_are_numbers_are_converted_once(snug, wide_lines):
    """In the one copy, a rank must not take the other's days for plain numbers. Each rank writes one."""
    rows = [f"{20210101 + i % 28},{20220301 + i % 30},{line}" for i, line in enumerate(wide_lines[1:3001])]
    dated = write_lines("dated.csv", [f"start,end,{wide_lines[0]}", *rows * 12])
    shared, _ = on_unlike_ranks(snug, [dated], [dated])
    assert 8 < shared_mebibytes(shared) < 12
    assert Path(shared["run"], "run.json").read_text().count('"date"') >= 2
    assert learnt(shared) == learnt(snug.json("train", dated, *WIDE, "--out=alone"))


def test_a_fault_in_another_ranks_part_of_the_text_has_its_line(snug, wide_lines):
    lines = [*wide_lines[:19000], "n1,2,3", *wide_lines[19000:]]
    errors = on_ranks(snug, 2, "train", write_lines("wide.csv", lines), *WIDE, status=2)
    assert errors.count("snug: error") == 1
    assert "wide.csv line 19002 has 3 cells" in errors


def long_training(table):
    rounds = settings(n_estimators=60, max_depth=2, subsample=0.8, checkpoint_seconds=0.001)
    return ["train", table, FEATURES, "--target=won", *rounds, ONE_THREAD]


def test_trees_that_lost_a_rank_resume_at_any_count(snug, table):
    words = long_training(table)
    lose_a_rank(launch(snug, 2, *words, "--out=runs/a"), Path("runs/a/checkpoint.snug").exists)
    assert not Path("runs/a/run.json").exists()
    shutil.copytree("runs/a", "runs/b")
    unbroken = learnt(snug.json(*words, "--set=checkpoint_seconds=60", "--out=alone"))
    assert learnt(on_ranks(snug, 3, "train", "--resume-from=a", "--set=checkpoint_seconds=60")) == unbroken
    assert learnt(snug.json("train", "--resume-from=b", "--set=checkpoint_seconds=60")) == unbroken
    assert "resuming runs/b after" in snug.last.stderr


def across_hosts(count, *command):
    return subprocess.Popen(
        [HOSTS, str(count), *map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},  # Open MPI leaks
    )


def test_across_hosts_a_lost_rank_resumes_to_the_same_bytes(snug, table):
    names, errors = finish(across_hosts(2, "hostname"))
    if not names:
        pytest.skip(f"network namespaces cannot be made here, or there is no mpirun: {errors.strip()}")
    assert sorted(names.split()) == ["host1", "host2"]
    words = long_training(table)
    lose_a_rank(across_hosts(2, snug.program, *words, "--out=runs/a"), Path("runs/a/checkpoint.snug").exists)
    assert not Path("runs/a/run.json").exists()
    seldom = "--set=checkpoint_seconds=60"
    output, errors = finish(across_hosts(3, snug.program, "train", "--resume-from=a", seldom, "--json"))
    assert "resuming runs/a after" in errors
    resumed = json.loads(output)
    assert resumed["plan"]["ranks"] == 3
    assert learnt(resumed) == learnt(snug.json(*words, seldom, "--out=alone"))
