"""Jobs of each kind on several threads, for `make sanitize-threads`. ThreadSanitizer makes a job with a race fail.

XGBoost and LightGBM are left out: they are not instrumented, so their OpenMP barriers cannot be seen.
"""

import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, make_games, make_rows, write_lines, write_table
from devices import cuda, reason
from test_pinned import GAMES, JOBS, PHOTOS, TREES, write_inputs
from tiny_resnet import write_backbone

SMALL = {name: jobs for name, jobs in JOBS.items() if not name.startswith(("xgboost", "lightgbm", "refusals", "plan"))}

# Large enough that the threads share a file, a tree's nodes, a net's ops and a prediction.
ROWS = "larger.csv --target y --out run"
PREDICT = "predict run larger.csv --out out.csv"
SEASON = GAMES.replace("games.csv", "season.csv")
WINDOWS = "--set window=8 --set hidden=32 --set layers=1 --epochs 1 --batch-size 128"
BACKBONE = f"{PHOTOS} --backbone net"
LARGE = {
    "large_trees": [f"train {ROWS} --set n_estimators=4 --set subsample=0.8", PREDICT],
    "streamed": [f"train {ROWS} --set n_estimators=2", "predict run" + " larger.csv" * 6 + " --out out.csv"],
    "large_trees_classes": ["train larger.csv --target colour --out run --set n_estimators=2", PREDICT],
    "large_mlp": [f"train {ROWS} --model mlp --set hidden=32 --epochs 1 --batch-size 1024", PREDICT],
    "wide_mlp": ["train rows.csv --target y --model mlp --set hidden=512,512 --epochs 1 --set micro_batch=32"],
    "large_lstm": [f"train {SEASON} --model lstm {WINDOWS}"],
    "large_transformer": [f"train {SEASON} --model transformer {WINDOWS}"],
    "large_cnn": [f"train {PHOTOS} --model cnn --epochs 1 --set channels=8,16 --set image_size=32"],
    "large_backtest": [f"backtest {SEASON} {TREES} --per-entity --recalibrate-days 3 --save-models"],
    "large_market": ["market options long_chain.csv --style american --steps 32 --out out.csv"],
    "boundary": ["market options short_chain.csv --style american --method boundary --out out.csv"],
    "classes_at_once": ["train large.csv --target colour --out run --set n_estimators=2"],
    "frozen_backbone": [f"train {BACKBONE} --model linear", "predict run photos.csv --out out.csv"],
    "tuned_backbone": [f"train {BACKBONE} --model cnn --epochs 1"],
}
TWO_TREES = "--set n_estimators=2 --set max_depth=3"
# The flags for a table of 29 MiB, and what the plan then says.
FROM_DISK = {
    "bins_held": (f"{TWO_TREES} --memory 26M", "only its bins are held in memory"),
    "bins_paged": (f"{TWO_TREES} --memory 16M", "reads the bins in passes"),
    "mlp": ("--model mlp --set hidden=4 --epochs 1 --batch-size 1024 --memory 18M", "reads them in blocks"),
}
# This build has no engines.
CARQUET = ROOT / ".deps" / "engines" / "carquet" / "libcarquet.so"


def write_large_inputs():
    write_table("larger.csv", make_rows(30000))
    write_table("season.csv", make_games(players=12, days=60))
    terms = {"spot": 101, "years": 0.25, "rate": 0.04, "volatility": 0.3}
    chain = [{"type": "put", "strike": 50 + i / 40, **terms} for i in range(4000)]
    write_table("long_chain.csv", chain)
    write_table("short_chain.csv", chain[::20])
    write_backbone("net", width=2, side=16)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_inputs()
        write_large_inputs()
    return folder


@pytest.fixture(scope="module")
def wide_table(tmp_path_factory):
    header = ",".join(["y", *(f"x{column}" for column in range(39))])
    lines = [",".join(str(row * column % 97) for column in range(1, 41)) for row in range(500)]
    return write_lines(tmp_path_factory.mktemp("wide") / "wide.csv", [header, *lines * 180])


def test_a_race_would_be_found():
    done = subprocess.run([BUILD / "deliberate_race"], capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "ThreadSanitizer: data race" in done.stderr


@pytest.mark.parametrize("name", SMALL | LARGE)
def test_a_job_has_no_race(snug, inputs, name):
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    for command in (SMALL | LARGE)[name]:
        assert "ThreadSanitizer" not in snug(*command.split(), "--threads=4").stderr


@pytest.mark.parametrize("name", FROM_DISK)
def test_training_from_disk_has_no_race(snug, wide_table, name):
    flags, saying = FROM_DISK[name]
    result = snug.train(wide_table, *flags.split(), "--threads=4")
    assert "ThreadSanitizer" not in snug.last.stderr
    assert saying in reason(result, "disk")
    assert result["plan"]["threads"] > 1


@pytest.mark.skipif(not CARQUET.exists(), reason="carquet is missing; `make engines` fetches it")
def test_parquet_has_no_race(snug, inputs):
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    for command in (
        f"train {ROWS} --set n_estimators=1",
        "predict run" + " larger.csv" * 2 + " --keep x,colour,noise,y --out rows.parquet",
        "predict run rows.parquet --out out.parquet",
    ):
        done = snug(*command.split(), "--threads=4", env={"SNUG_CARQUET_LIBRARY": str(CARQUET)})
        assert "ThreadSanitizer" not in done.stderr


@pytest.mark.parametrize("name", ["mlp", "lstm", "cnn", "tune_mlp"])
def test_feeding_a_gpu_has_no_race(snug, inputs, name):
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    done = snug(*JOBS[name][0].split(), "--threads=4", "--device=cuda", env=cuda(checked=False))
    assert "ThreadSanitizer" not in done.stderr
