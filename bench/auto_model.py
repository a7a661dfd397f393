"""`--model auto` against AutoGluon's recorded losses, on the public tables and with its threads, and on free text."""

import json
from dataclasses import dataclass

import pandas as pd
from sklearn.metrics import roc_auc_score

from bench.harness import REAL_DATA, WORK, Result
from bench.public_tables import AUTOGLUON_LOSSES, FOLDER, Split, geometric_mean, read_index, score_snug, split_table
from bench.tables import predict

AUTO = ("--model", "auto")
MOST_LOSS_RATIO = 0.99
MOST_SECONDS = 40  # for a table, on average: a third of what AutoGluon is given
LEAST_AUC = {"amazon_access": 0.88, "reviews": 0.933}
REVIEWS_TO_TRAIN_ON = 4000


@dataclass
class Comparison:
    half: str
    loss_ratio: float
    seconds: float


def compare(split: Split, threads: int, peer_loss: float) -> Comparison:
    loss, trained = score_snug(split, *AUTO, "--threads", threads)
    print(f"{split.name}: snug {loss:.5g} in {trained.seconds:.1f} s, AutoGluon {peer_loss:.5g}", flush=True)
    return Comparison(split.half, loss / peer_loss, trained.seconds)


def score_auc(split: Split) -> Result:
    """Of the run that score_snug made last."""
    output = predict(WORK / "test.csv")
    positive = split.classes[1]
    auc = roc_auc_score(split.test[split.target] == positive, output[f"p_{positive}"])
    least = LEAST_AUC[split.name]
    return Result(f"auto, {split.name}: AUC on a third held out", f"{auc:.3f}", f"at least {least}", auc >= least)


def summarise(tables: str, comparisons: list[Comparison]) -> list[Result]:
    loss = geometric_mean(each.loss_ratio for each in comparisons)
    seconds = [each.seconds for each in comparisons]
    mean = sum(seconds) / len(seconds)
    work = f"auto, {len(comparisons)} {tables}"
    times = f"{mean:.1f} s on average, {max(seconds):.1f} s at most"
    return [
        Result(f"{work}: test loss over AutoGluon's", f"{loss:.3f}", "at most 0.99", loss <= MOST_LOSS_RATIO),
        Result(f"{work}: time", times, f"at most {MOST_SECONDS} s on average", mean <= MOST_SECONDS),
    ]


def score_reviews(threads: int) -> Result:
    frame = pd.read_csv(REAL_DATA / "reviews" / "app_reviews.csv.gz")
    split = Split("reviews", "Positive", False, frame[:REVIEWS_TO_TRAIN_ON], frame[REVIEWS_TO_TRAIN_ON:])
    score_snug(split, *AUTO, "--threads", threads)
    return score_auc(split)


def auto_model() -> list[Result]:
    if not FOLDER.is_dir():
        print(f"skipped, as there are no tables in {FOLDER}; SNUG_DATA names another folder")
        return []
    peer = json.loads(AUTOGLUON_LOSSES.read_text())
    threads = peer["threads"]
    print(f"AutoGluon {peer['version']}, from {AUTOGLUON_LOSSES.name}; threads: {threads}")
    comparisons, results = [], [score_reviews(threads)]
    for split in map(split_table, read_index()):
        comparisons.append(compare(split, threads, peer["tables"][split.name]["loss"]))
        if split.name in LEAST_AUC:
            results.append(score_auc(split))
    results += summarise("tables", comparisons)
    for half in ("design", "held-out"):
        results += summarise(f"{half} tables", [each for each in comparisons if each.half == half])
    return results
