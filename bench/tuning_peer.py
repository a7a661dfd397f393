"""Optuna's TPE and median pruner over XGBoost. The arguments are TRAIN VALID TARGET SPACE TRIALS SEED THREADS."""

import json
import sys
import time
from typing import Any

import optuna
import pandas as pd
import xgboost

MOST_ROUNDS, PATIENCE = 5000, 50  # snug's defaults


class Pruning(xgboost.callback.TrainingCallback):
    """What Optuna's own XGBoost integration does."""

    def __init__(self, trial: optuna.Trial) -> None:
        super().__init__()
        self.trial = trial

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.trial.report(evals_log["valid"]["rmse"][-1], epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned
        return False


def main() -> None:
    paths, target, space = sys.argv[1:3], sys.argv[3], json.loads(sys.argv[4])
    trials, seed, threads = map(int, sys.argv[5:8])
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    start = time.perf_counter()
    frames = [pd.read_csv(path) for path in paths]
    for name in frames[0].select_dtypes(exclude="number"):
        kind = pd.CategoricalDtype(sorted(set(frames[0][name])))
        frames = [frame.astype({name: kind}) for frame in frames]
    train = xgboost.QuantileDMatrix(frames[0].drop(columns=target), frames[0][target], enable_categorical=True)
    valid = xgboost.QuantileDMatrix(
        frames[1].drop(columns=target), frames[1][target], enable_categorical=True, ref=train
    )

    def objective(trial: optuna.Trial) -> float:
        chosen = {
            name: trial.suggest_int(name, **ends) if isinstance(ends["low"], int) else trial.suggest_float(name, **ends)
            for name, ends in space.items()
        }
        model = xgboost.train(
            {**chosen, "nthread": threads, "seed": seed},
            train,
            MOST_ROUNDS,
            evals=[(valid, "valid")],
            early_stopping_rounds=PATIENCE,
            callbacks=[Pruning(trial)],
            verbose_eval=False,
        )
        return float(model.best_score)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner())
    study.optimize(objective, n_trials=trials)
    pruned = sum(trial.state == optuna.trial.TrialState.PRUNED for trial in study.trials)
    print(json.dumps({"seconds": time.perf_counter() - start, "score": study.best_value, "pruned": pruned}))


if __name__ == "__main__":
    main()
