"""100 trials of trees on the housing table, against Optuna and against random search."""

import json
import sys
from statistics import mean

import pandas as pd

from bench.harness import REAL_DATA, WORK, Result, Timed, has_real_data, run, run_job, usable_threads

TARGET, TRIALS, SEEDS = "median_house_value", 100, 5
SPACE = json.dumps(
    {
        "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "max_depth": {"low": 3, "high": 10},
        "min_child_weight": {"low": 1.0, "high": 50.0, "log": True},
        "subsample": {"low": 0.5, "high": 1.0},
        "colsample_bytree": {"low": 0.5, "high": 1.0},
        "reg_lambda": {"low": 0.01, "high": 30.0, "log": True},
    }
)
USUAL_METHOD = ("XGBoost", 1, 1)  # the library, the trials at once, and the rounds between prunings
TRAIN, VALID = WORK / "tuning_train.csv", WORK / "tuning_valid.csv"


def search(seed: int, *flags: object) -> Timed:
    (WORK / "space.yaml").write_text(SPACE)
    words = ["--target", TARGET, "--space", WORK / "space.yaml", "--n-trials", TRIALS, "--seed", seed, *flags]
    return run_job("tune", TRAIN, "--valid", VALID, *words)


def search_with_optuna(seed: int, library: str, jobs: int, interval: int) -> dict[str, float]:
    words = [library, TRAIN, VALID, TARGET, SPACE, TRIALS, seed, usable_threads(), jobs, interval]
    found: dict[str, float] = run(sys.executable, "-m", "bench.tuning_peer", *words).json()
    method = f"{library}, {jobs} at once, pruning every {interval}"
    print(f"seed {seed}: Optuna over {method}: {found['seconds']:.1f} s, RMSE {found['score']:.0f}")
    return found


def tuning() -> list[Result]:
    """The first seed finds Optuna's quickest method, which the others race. The score to match is its usual method's.

    One wave of all the trials is a random search, as no trial sees another."""
    if not has_real_data():
        return []
    frame = pd.read_csv(REAL_DATA / "housing" / "housing.csv")
    methods = [(library, jobs, 10) for library in ("XGBoost", "LightGBM") for jobs in sorted({1, usable_threads()})]
    runs = []
    for seed in range(SEEDS):
        valid = frame.sample(frac=0.2, random_state=seed)
        valid.to_csv(VALID, index=False)
        frame.drop(valid.index).to_csv(TRAIN, index=False)
        ours = search(seed)
        peers = {method: search_with_optuna(seed, *method) for method in dict.fromkeys([USUAL_METHOD, *methods])}
        methods = [min(peers, key=lambda method: peers[method]["seconds"])]
        peer = {"seconds": peers[methods[0]]["seconds"], "score": peers[USUAL_METHOD]["score"]}
        chance = search(seed, "--wave", TRIALS).json()["best"]["score"]
        runs.append((ours.seconds, peer["seconds"], ours.json()["best"]["score"], peer["score"], chance))
        print(
            "seed {}: snug {:.1f} s, Optuna {:.1f} s; RMSE {:.0f}, {:.0f}, and at random {:.0f}".format(seed, *runs[-1])
        )
    seconds, peer_seconds, score, peer_score, chance = map(mean, zip(*runs, strict=True))
    ratio = peer_seconds / seconds
    return [
        Result("100 trials: speed over Optuna", f"{ratio:.1f}x", "3x", ratio >= 3),
        Result(
            "100 trials: best RMSE against Optuna's",
            f"{score / peer_score - 1:+.2%}",
            "at most +1%",
            score <= 1.01 * peer_score,
        ),
        Result("100 trials: best RMSE against random search's", f"{score / chance - 1:+.2%}", "lower", score < chance),
    ]
