"""Walk-forward backtests: a month of per-player models against peers, pooled defaults, and ten times the players."""

import json
import shutil
import sys
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from bench.harness import (
    MIB,
    REAL_DATA,
    ROOT,
    SNUG,
    WORK,
    Result,
    Timed,
    has_real_data,
    mpirun,
    run,
    run_job,
    usable_threads,
)

GAME_LOGS = REAL_DATA / "nba" / "game_logs_2023-24.csv"
ROLES = ["--target", "FANTASY_PTS", "--entity", "PLAYER_ID", "--time", "GAME_DATE"]
TEST_START = "2024-03-01"
MARCH = ["--test-start", TEST_START, "--test-end", "2024-03-31", "--recalibrate-days", 7]
PER_PLAYER = ["--per-player", "--model-config", ROOT / "examples" / "xgboost_default.yaml", "--n-jobs", -1]
PEERS = ("XGBoost", "LightGBM")
PEER_SETTINGS = ("n_estimators", "max_depth", "learning_rate", "min_child_weight", "subsample", "colsample_bytree")


def walk(data: Path, *flags: object) -> Timed:
    return run_job("backtest", data, *flags)


def backtest_speed() -> list[Result]:
    """snug runs before and after the peers, which are too slow to repeat."""
    if not has_real_data():
        return []
    ours = [walk(GAME_LOGS, *ROLES, *MARCH, *PER_PLAYER) for _ in range(2)]
    walk(GAME_LOGS, *ROLES, *MARCH, *PER_PLAYER, "--save-features")
    used = json.loads((WORK / "run" / "run.json").read_text())["settings"]["params"]
    settings = json.dumps({name: used[name] for name in (*PEER_SETTINGS, "objective", "random_state")})
    features = WORK / "run" / "features.csv"
    words = (features, settings, TEST_START, usable_threads())
    peers = {name: run(sys.executable, "-m", "bench.backtest_peer", name, *words).json() for name in PEERS}
    ours += [walk(GAME_LOGS, *ROLES, *MARCH, *PER_PLAYER) for _ in range(3)]
    fits = ours[0].json()["fits"]
    if any(peer["fits"] != fits for peer in peers.values()):
        raise RuntimeError(f"snug made {fits} fits, and the peers {[peer['fits'] for peer in peers.values()]}")

    fitted = pd.read_csv(WORK / "run" / "predictions.csv").iloc[peers["XGBoost"]["rows"]]
    fitted = fitted.assign(snug=fitted["prediction"], **{name: peer["predictions"] for name, peer in peers.items()})
    mae = {name: float(np.abs(fitted[name] - fitted["actual"]).mean()) for name in ("snug", *PEERS, "baseline")}
    seconds = {"snug": median(each.seconds for each in ours)} | {name: peer["seconds"] for name, peer in peers.items()}
    print(f"per player, {fits} fits:", ", ".join(f"{name} {each:.2f} s" for name, each in seconds.items()))
    print("per player, MAE:", ", ".join(f"{name} {each:.3f}" for name, each in mae.items()))
    ratio, excess = min(seconds[name] for name in PEERS) / seconds["snug"], mae["snug"] / mae["XGBoost"] - 1
    return [
        Result("a month of per-player fits: speed over the quicker peer", f"{ratio:.1f}x", "20x", ratio >= 20),
        Result("a month of per-player fits: MAE against XGBoost's", f"{excess:+.2%}", "within 1%", abs(excess) <= 0.01),
    ]


def backtest_quality() -> list[Result]:
    """With no flag but the columns' roles, each tests on the latest fifth of its rows."""
    seasons: dict[str, tuple[Path, *tuple[str, ...]]] = {
        "2023-24": (GAME_LOGS, *ROLES),
        "2018-19": (REAL_DATA / "nba-dfs" / "df_2018-19.csv", "--target", "FPTS", "--entity", "Name", "--time", "Date"),
    }
    results = []
    for name, words in seasons.items() if has_real_data() else ():
        found = walk(*words).json()
        ours, average = found["metrics"]["rmse"], found["baseline"]["rmse"]
        print(f"pooled, {name}: RMSE {ours:.3f}, and the exponential average's {average:.3f}")
        work = f"pooled defaults, {name}: RMSE against the exponential average's"
        results.append(Result(work, f"{ours / average - 1:+.1%}", "lower", ours < average))
    return results


def backtest_scaling() -> list[Result]:
    """The larger table holds ten copies of each player, under new ids."""
    if not has_real_data():
        return []
    frame = pd.read_csv(GAME_LOGS, dtype=str)
    larger = WORK / "game_logs_tenfold.csv"
    pd.concat(frame.assign(PLAYER_ID=frame["PLAYER_ID"] + str(copy)) for copy in range(10)).to_csv(larger, index=False)
    pairs = [[walk(data, *ROLES, *MARCH, *PER_PLAYER) for data in (GAME_LOGS, larger)] for _ in range(3)]
    seconds = [median(each.seconds for each in size) for size in zip(*pairs, strict=True)]
    peaks = [max(each.json()["peak_bytes"] for each in size) for size in zip(*pairs, strict=True)]
    print(f"players: {seconds[0]:.2f} s to {seconds[1]:.2f} s, {peaks[0] / MIB:.0f} MiB to {peaks[1] / MIB:.0f} MiB")
    return [
        Result(f"ten times the players: {name}", f"{large / small:.1f}x", "at most 12x", large <= 12 * small)
        for name, (small, large) in (("time", seconds), ("memory", peaks))
    ]


def backtest_ranks() -> list[Result]:
    """Both times are of the whole mpirun, with its start-up."""
    if not has_real_data():
        return []

    def on_ranks(count: int) -> float:
        shutil.rmtree(WORK / "run", ignore_errors=True)
        words = ["backtest", GAME_LOGS, *ROLES, *MARCH, *PER_PLAYER, "--threads", 1, "--out", WORK / "run"]
        return run(*mpirun(count), SNUG, *words).seconds

    one, two = map(median, zip(*([on_ranks(1), on_ranks(2)] for _ in range(5)), strict=True))
    print(f"per player, on ranks of one thread: {one:.2f} s on one, {two:.2f} s on two")
    return [Result("a month of per-player fits: two ranks over one", f"{one / two:.2f}x", "1.7x", one >= 1.7 * two)]
