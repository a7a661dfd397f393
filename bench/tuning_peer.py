"""Optuna's TPE and median pruner over a tree library, with the data binned once for each job.

Usage: python -m bench.tuning_peer LIBRARY TRAIN VALID TARGET SPACE TRIALS SEED THREADS JOBS INTERVAL
JOBS trials run at once, and each asks the pruner once in INTERVAL rounds.
"""

import json
import queue
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import lightgbm
import optuna
import pandas as pd
import xgboost

MOST_ROUNDS, PATIENCE = 5000, 50  # snug's defaults
INTERVAL = int(sys.argv[-1])

Fitter: TypeAlias = Callable[[optuna.Trial, dict[str, Any]], float]


def report(trial: optuna.Trial, rmse: float, step: int) -> None:
    """What Optuna's own integrations do."""
    if step % INTERVAL:
        return
    trial.report(rmse, step)
    if trial.should_prune():
        raise optuna.TrialPruned


class Pruning(xgboost.callback.TrainingCallback):
    def __init__(self, trial: optuna.Trial) -> None:
        super().__init__()
        self.trial = trial

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        report(self.trial, evals_log["valid"]["rmse"][-1], epoch)
        return False


def xgboost_fitter(sets: list[tuple[pd.DataFrame, pd.Series]]) -> Fitter:
    train = xgboost.QuantileDMatrix(*sets[0], enable_categorical=True)
    valid = xgboost.QuantileDMatrix(*sets[1], enable_categorical=True, ref=train)

    def fit(trial: optuna.Trial, settings: dict[str, Any]) -> float:
        model = xgboost.train(
            settings,
            train,
            MOST_ROUNDS,
            evals=[(valid, "valid")],
            early_stopping_rounds=PATIENCE,
            callbacks=[Pruning(trial)],
            verbose_eval=False,
        )
        return float(model.best_score)

    return fit


def lightgbm_fitter(sets: list[tuple[pd.DataFrame, pd.Series]]) -> Fitter:
    """It knows XGBoost's names. Its own limits on leaves are lifted, so that the space is the same."""
    fixed = {"metric": "rmse", "min_data_in_leaf": 1, "bagging_freq": 1, "force_col_wise": True, "verbosity": -1}
    train = lightgbm.Dataset(*sets[0], params=fixed)
    valid = lightgbm.Dataset(*sets[1], reference=train)

    def fit(trial: optuna.Trial, settings: dict[str, Any]) -> float:
        model = lightgbm.train(
            settings | fixed | {"num_leaves": 2 ** settings["max_depth"]},
            train,
            MOST_ROUNDS,
            valid_sets=[valid],
            keep_training_booster=True,
            callbacks=[
                lightgbm.early_stopping(PATIENCE, verbose=False),
                lambda state: report(trial, state.evaluation_result_list[0][2], state.iteration),
            ],
        )
        return float(model.best_score["valid_0"]["rmse"])

    return fit


LIBRARIES = {"XGBoost": xgboost_fitter, "LightGBM": lightgbm_fitter}


def main() -> None:
    library, paths, target, space = sys.argv[1], sys.argv[2:4], sys.argv[4], json.loads(sys.argv[5])
    trials, seed, threads, jobs = map(int, sys.argv[6:10])
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    start = time.perf_counter()
    frames = [pd.read_csv(path) for path in paths]
    for name in frames[0].select_dtypes(exclude="number"):
        kind = pd.CategoricalDtype(sorted(set(frames[0][name])))
        frames = [frame.astype({name: kind}) for frame in frames]
    idle: queue.SimpleQueue[Fitter] = queue.SimpleQueue()
    for _ in range(jobs):
        idle.put(LIBRARIES[library]([(frame.drop(columns=target), frame[target]) for frame in frames]))

    def objective(trial: optuna.Trial) -> float:
        chosen = {
            name: trial.suggest_int(name, **ends) if isinstance(ends["low"], int) else trial.suggest_float(name, **ends)
            for name, ends in space.items()
        }
        fit = idle.get()
        try:
            return fit(trial, chosen | {"nthread": threads // jobs, "seed": seed})
        finally:
            idle.put(fit)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner())
    study.optimize(objective, n_trials=trials, n_jobs=jobs)
    pruned = sum(trial.state == optuna.trial.TrialState.PRUNED for trial in study.trials)
    print(json.dumps({"seconds": time.perf_counter() - start, "score": study.best_value, "pruned": pruned}))


if __name__ == "__main__":
    main()
