"""What a frozen backbone makes of the houses' photos, beside their other columns."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from bench.harness import REAL_DATA, WORK, Result, train
from bench.tables import predict

BACKBONE = os.environ.get("SNUG_BENCH_BACKBONE", "timm/resnet18.a1_in1k")
MOST_RMSE = 0.373  # of a ridge regression on that backbone's features and the columns


def read_houses(folder: Path) -> pd.DataFrame:
    names = ["bedrooms", "bathrooms", "area", "zip_code", "price"]
    houses = pd.read_csv(folder / "HousesInfo.txt", sep=r"\s+", names=names)
    houses["log_price"] = np.log(houses.pop("price"))
    houses["photo"] = [folder.resolve() / "frontal" / f"{number + 1}_frontal.jpg" for number in houses.index]
    return houses


def held_out_rmse(houses: pd.DataFrame, *flags: str) -> tuple[float, float]:
    """Of every house's prediction by a run that never saw it; and the mean seconds of a training."""
    errors, seconds = [], []
    for learnt, tested in KFold(4, shuffle=True, random_state=0).split(houses):
        houses.iloc[learnt].to_csv(WORK / "houses.csv", index=False)
        houses.iloc[tested].drop(columns="log_price").to_csv(WORK / "other_houses.csv", index=False)
        seconds.append(train(WORK / "houses.csv", "--target=log_price", "--categorical=zip_code", *flags).seconds)
        predicted = predict(WORK / "other_houses.csv")
        errors.append(predicted["prediction"].to_numpy() - houses["log_price"].to_numpy()[tested])
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))), float(np.mean(seconds))


def backbone_quality() -> list[Result]:
    if not (REAL_DATA / "houses").is_dir():
        print(f"backbone_quality: skipped, as there is no {REAL_DATA / 'houses'}")
        return []
    houses = read_houses(REAL_DATA / "houses")
    plain, plain_seconds = held_out_rmse(houses, "--model=auto", "--drop=photo")
    seeing, seconds = held_out_rmse(houses, "--model=auto", "--image=photo", f"--backbone={BACKBONE}")
    return [
        Result(
            f"the houses' log price, --model auto with {BACKBONE}",
            f"RMSE {seeing:.4f} in {seconds:.0f} s a fold; without the photos, {plain:.4f} in {plain_seconds:.0f} s",
            f"at most {MOST_RMSE}, and below that",
            seeing <= MOST_RMSE and seeing < plain,
        )
    ]
