"""Holds jobs to their budgets, by their peaks as the kernel counts them. `make test` runs it small, and `make bench`
large."""

import datetime
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.harness import MIB, SNUG, WORK, Result
from bench.nets import write_png

DOES_NOT_FIT = 3
BARE_PROGRAM_BYTES = 6 * MIB  # no budget can hold a refusal below this
SMALL, LARGE = 1, 8
PHOTOS = 24
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
NEED = re.compile(r" needs? ([\d.]+) (KiB|MiB|GiB)")
PROGRESS = re.compile(r"^(?!note: |snug: )[\w ]+: ", re.MULTILINE)


def numbers(draw: random.Random, rows: int, columns: int, classes: int = 0) -> Iterator[str]:
    yield ",".join(f"x{i}" for i in range(columns)) + ",y"
    pool = [str(draw.randrange(10000) / 100) for _ in range(5000)]
    for row in range(rows):
        cells = draw.choices(pool, k=columns)
        target = f"k{row % classes}" if classes else f"{float(cells[0]) + draw.gauss(0, 20):.2f}"
        yield f"{','.join(cells)},{target}"


def categories(draw: random.Random, rows: int, columns: int, distinct: int) -> Iterator[str]:
    yield ",".join(f"c{i}" for i in range(columns)) + ",y"
    words = [f"word{i}" for i in range(distinct)]
    for _ in range(rows):
        yield f"{','.join(draw.choices(words, k=columns))},{draw.random():.3f}"


def labelled(draw: random.Random, rows: int) -> Iterator[str]:
    """Each row has an id, a group and a stamp, which are nearly all distinct."""
    yield "id,batch,stamp,x,w,y"
    for row in range(rows):
        stamp = 1_700_000_000 + draw.randrange(10**8) / 100
        yield f"order-{draw.getrandbits(64):x},g{row // 3},{stamp},{draw.randrange(100)},{row % 3 + 1},k{row % 2}"


def described(draw: random.Random, rows: int) -> Iterator[str]:
    """Each row has a date, a sentence, and four categories whose pairs decide its class."""
    yield "a,b,c,d,day,note,y"
    words = [f"{draw.getrandbits(24):x}" for _ in range(5000)]
    for _ in range(rows):
        a, b, c, d = (draw.randrange(distinct) for distinct in (20, 50, 500, rows // 3))
        note = " ".join(draw.choices(words, k=6))
        yield f"a{a},b{b},c{c},d{d},2024-01-{draw.randrange(1, 29):02},{note},k{(a + draw.choice([b, c])) % 3}"


def series(draw: random.Random, entities: int, days: int, classes: int = 0) -> Iterator[str]:
    yield "who,day,x,y"
    dates = [str(datetime.date(2000, 1, 1) + datetime.timedelta(day)) for day in range(days)]
    for entity in range(entities):
        for date in dates:
            target = f"k{draw.randrange(classes)}" if classes else draw.randrange(1000) / 10
            yield f"e{entity},{date},{draw.randrange(100)},{target}"


def pictured(draw: random.Random, rows: int) -> Iterator[str]:
    """The rows share a few photos, so that embedding them is quick."""
    yield "photo,x,y"
    for row in range(rows):
        yield f"photo{row % PHOTOS}.png,{draw.randrange(100)},{draw.gauss(row % PHOTOS, 5):.2f}"


# Each shape's lines at a scale.
TABLES: dict[str, Callable[[random.Random, int], Iterator[str]]] = {
    "rows": lambda draw, scale: numbers(draw, 100_000 * scale, 6),
    "columns": lambda draw, scale: numbers(draw, 40, 6_000 * scale),
    "categories": lambda draw, scale: categories(draw, 100, 1_200 * scale, 30),
    "classes": lambda draw, scale: numbers(draw, 10_000 * scale, 4, classes=100),
    "entities": lambda draw, scale: series(draw, 6_000 * scale, 8),
    "steps": lambda draw, scale: series(draw, 1, 2_500 * scale),
    "timed seasons": lambda draw, scale: series(draw, 300 * scale, 140),
    "timed classes": lambda draw, scale: series(draw, 200 * scale, 50, classes=40),
    "ids": lambda draw, scale: labelled(draw, 60_000 * scale),
    "derived": lambda draw, scale: described(draw, 10_000 * scale),
    "photos": lambda draw, scale: pictured(draw, 5_000 * scale),
    "few photos": lambda draw, scale: pictured(draw, 8 * scale),
    "few rows": lambda draw, scale: numbers(draw, 60, 3),
    "noise": lambda draw, scale: numbers(draw, 5_000 * scale, 4),
}

TIMED = "--time day --entity who"
WALK = "--test-start 2000-01-07 --save-models"
BACKBONE = "--image photo --backbone timm/resnet18.a1_in1k"
KINDS = {
    "train": "train",
    "folds": "train --folds 3 --refit",
    "backtest": "backtest",
    "tune": "tune --n-trials 3",
    "compare": "compare --vary learning_rate=0.01,0.02 --seeds 1",
    "predict": "train",
}
MODELS = {
    "trees": "--set n_estimators=2",
    "deep trees": "--set n_estimators=40 --set max_depth=20 --set early_stopping_rounds=0",
    "xgboost": "--model xgboost --set n_estimators=5",
    "lightgbm": "--model lightgbm --set n_estimators=5",
    "linear": "--model linear",
    "mlp": "--model mlp --set hidden=16 --epochs 1",
    "cnn": "--model cnn --epochs 1 --set image_size=96",
    "ets": "--model ets",
    "lstm": "--model lstm --set hidden=8 --set layers=1 --set window=4 --epochs 1",
}


@dataclass(frozen=True)
class Case:
    """`flags` may use {scale} and {table}. `quick` cases make up the small sweep."""

    kind: str
    model: str
    shape: str
    flags: str = ""
    label: str = ""
    quick: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind}, {self.model}, {self.label or self.shape}"


def list_cases() -> Iterator[Case]:
    quick = {
        "rows": ["train trees", "folds mlp", "predict trees", "compare trees"],
        "columns": ["train mlp", "tune trees", "predict mlp"],
        "categories": ["train trees", "predict trees"],
        "classes": ["folds trees", "tune mlp", "compare mlp", "predict mlp"],
        "entities": ["train lstm", "backtest trees", "predict trees"],
    }
    for shape, chosen in quick.items():
        timed = shape == "entities"
        for kind in KINDS:
            for model in ("trees", "lstm" if timed else "mlp"):
                flags = f"{TIMED} {WALK if kind == 'backtest' else ''}" if timed else ""
                if timed or kind != "backtest":
                    yield Case(kind, model, shape, flags, quick=f"{kind} {model}" in chosen)
    yield Case("backtest", "trees", "entities", f"{TIMED} {WALK} --per-entity --min-history 4", "a model an entity")
    sliding = "--time day --test-start 2000-03-01 --train-days 30 --recalibrate-days 1"
    yield Case("backtest", "trees", "steps", sliding, quick=True)
    for model in ("trees", "mlp"):
        yield Case("backtest", model, "timed classes", TIMED, quick=model == "mlp")
    for kind in ("train", "predict"):
        yield Case(kind, "trees", "timed seasons", f"{TIMED} --horizon 28", "a horizon")
    yield Case("train", "trees", "rows", "--quantiles 0.1,0.9", "bands")
    yield Case("backtest", "trees", "entities", f"{TIMED} {WALK} --quantiles 0.1,0.9", "bands")
    yield Case("train", "ets", "timed seasons", f"{TIMED} --horizon 28", "a horizon")
    yield Case("train", "trees", "few rows", quick=True)
    yield Case("train", "deep trees", "noise", "--bags 3", "bags")
    for model in ("trees", "xgboost", "lightgbm"):
        yield Case("train", model, "classes", "--bags 3", "bags of classes")
    yield Case("folds", "trees", "ids", "--group batch --weight w")
    yield Case("predict", "trees", "ids")
    for kind in ("train", "folds", "predict"):
        yield Case(kind, "trees", "derived", "--derive all")
    yield Case("folds", "trees", "derived", "--derive all --drop note", "target statistics")
    yield Case("folds", "trees", "derived", "--text note", "free text")
    for kind in ("train", "folds", "predict"):
        yield Case(kind, "trees", "photos", BACKBONE, "a frozen backbone")
    for kind in ("train", "predict"):
        yield Case(kind, "cnn", "few photos", BACKBONE, "a tuned backbone")
    yield Case("folds", "mlp", "rows", "--threads 48", "threads")
    yield Case("train", "mlp", "ids", "--valid {table}", "a validation file")
    yield Case("train", "trees", "ids", "--query 'SELECT * FROM data ORDER BY id'", "a sorting query")
    window = "SELECT x0, avg(x1) OVER (PARTITION BY x2) AS mean, y FROM data"
    yield Case("train", "trees", "rows", f"--query '{window}'", "a window query")
    yield Case("tune", "trees", "few rows", "--n-trials {scale}00", "trials", quick=True)
    yield Case("compare", "trees", "few rows", "--seeds {scale}00", "trials")
    for kind in ("train", "folds", "compare", "predict"):
        yield Case(kind, "deep trees", "noise", quick=kind == "train")
    for kind in ("train", "predict"):
        yield from (Case(kind, "linear", shape) for shape in ("rows", "columns", "categories"))
    yield Case("folds", "linear", "classes", "--set penalty=100", quick=True)
    yield Case("backtest", "linear", "entities", f"{TIMED} {WALK}")
    for model in ("xgboost", "lightgbm"):
        yield from (Case("train", model, shape) for shape in ("rows", "columns", "categories", "classes"))
        yield Case("backtest", model, "entities", f"{TIMED} {WALK}")
        yield Case("predict", model, "rows")


CASES = list(list_cases())


@dataclass
class Attempt:
    status: int
    peak_bytes: int
    output: str
    errors: str

    def stated_need(self) -> int | None:
        """What a refusal says that the job needs; None if it stopped while loading."""
        found = NEED.search(self.errors)
        return int(float(found[1]) * UNITS[found[2]]) if found else None


@dataclass
class Verdict:
    peak_bytes: int = 0
    planned_bytes: int = 0
    outcomes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass
class Sweep:
    program: Path
    folder: Path
    scale: int

    def table(self, shape: str) -> Path:
        path = self.folder / f"{shape}_{self.scale}.csv"
        if not path.exists():
            path.write_text("\n".join(TABLES[shape](random.Random(1), self.scale)) + "\n")
            for number in range(PHOTOS if shape.endswith("photos") else 0):
                write_png(self.folder / f"photo{number}.png", 300, 3, random.Random(number).randbytes(3 * 300 * 300))
        return path

    def attempt(self, words: list[str], budget: int = 0) -> Attempt:
        """GNU time starts the job, because a process's peak begins at its parent's, and Python's is large."""
        out, peak = self.folder / "out", self.folder / "peak"
        shutil.rmtree(out, ignore_errors=True)
        command = ["time", "-q", "-f", "%M", "-o", str(peak), str(self.program), *words, "--json", "--no-gpu"]
        command += ["--out", str(out / "result"), *(["--memory", str(budget)] if budget else [])]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return Attempt(done.returncode, int(peak.read_text()) << 10, done.stdout, done.stderr)

    def command(self, case: Case) -> list[str]:
        """The job's words. For a prediction, it first trains the run."""
        table = str(self.table(case.shape))
        given = case.flags.format(scale=self.scale, table=shlex.quote(table))
        job, *flags = shlex.split(f"{KINDS[case.kind]} {MODELS[case.model]} {given}")
        words = [job, table, "--target", "y", *flags]
        if case.kind != "predict":
            return words
        run = self.folder / "run"
        shutil.rmtree(run, ignore_errors=True)
        subprocess.run([self.program, *words, "--no-gpu", "--out", run], capture_output=True, check=True)
        return ["predict", str(run), "--next" if "--time" in flags else table]

    def hold(self, words: list[str], budget: int, must_run: bool, verdict: Verdict) -> Attempt:
        """Runs the job under a budget, and notes what it did wrong."""
        done = self.attempt(words, budget)
        where = f"under {budget / MIB:.1f} MiB"
        verdict.outcomes.append("runs" if done.status == 0 else "refused")
        if done.peak_bytes > max(budget, BARE_PROGRAM_BYTES):
            verdict.faults.append(f"{where} it peaks at {done.peak_bytes / MIB:.1f}")
        if done.status == 0 and json.loads(done.output).get("failed"):
            verdict.faults.append(f"{where} some trials fail: {done.errors}")
        if done.status == 0 and any(each["failures"] for each in json.loads(done.output).get("experiments", [])):
            verdict.faults.append(f"{where} some experiments fail")
        if done.status != 0 and (must_run or done.status != DOES_NOT_FIT):
            verdict.faults.append(f"{where} it does not run: {done.errors}")
        elif done.status != 0 and PROGRESS.search(done.errors):
            verdict.faults.append(f"{where} it is refused only after training: {done.errors}")
        return done

    def judge(self, case: Case) -> Verdict:
        """At 0.6 and 0.9 of its peak a job fits or is refused at once. It runs at twice its peak, and at the need that
        its refusal or else its plan states."""
        words = self.command(case)
        free = self.attempt(words)
        if free.status != 0:
            return Verdict(faults=[f"it fails with no budget: {free.errors}"])
        verdict = Verdict(free.peak_bytes, json.loads(free.output).get("plan", {}).get("bytes", 0))
        if case.kind in ("train", "folds", "backtest") and free.peak_bytes > verdict.planned_bytes:
            verdict.faults.append(f"it peaks above its plan of {verdict.planned_bytes / MIB:.1f} MiB")
        tight = [self.hold(words, int(share * free.peak_bytes), False, verdict) for share in (0.6, 0.9)]
        self.hold(words, 2 * free.peak_bytes, True, verdict)
        if tight[-1].status != 0 and (need := tight[-1].stated_need() or verdict.planned_bytes):
            self.hold(words, need, True, verdict)
        return verdict


def memory() -> list[Result]:
    sweep = Sweep(SNUG, WORK / "memory", LARGE)
    sweep.folder.mkdir(exist_ok=True)
    os.environ.setdefault("SNUG_PYTHON", sys.executable)  # which can download the backbone
    results = []
    for case in CASES:
        verdict = sweep.judge(case)
        measured = f"{verdict.peak_bytes / MIB:.0f} MiB; at 0.6, 0.9 and 2 times: {', '.join(verdict.outcomes[:3])}"
        results.append(Result(f"memory: {case.name}", measured, "within each budget", not verdict.faults))
        for fault in verdict.faults:
            print(f"memory: {case.name}: {fault}")
    return results
