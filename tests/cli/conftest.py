"""Runs the built command as a user would, in a folder of each test's own."""

import csv
import datetime
import io
import json
import os
import random
import resource
import subprocess
import zlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("SNUG_BUILD", "build")).resolve()
DRIVERS = BUILD / "drivers"

unsanitised = pytest.mark.skipif(
    "SNUG_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text(), reason="the sanitisers take memory of their own"
)


class Snug:
    def __init__(self, folder):
        self.folder = folder
        self.program = BUILD / "snug"
        self.runs = 0
        self.last = None

    def __call__(self, *words, status=0, env=None, **options):
        self.last = subprocess.run(
            [self.program, *map(str, words)],
            capture_output=True,
            text=True,
            env={name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None},
            check=False,
            timeout=120,
            **options,
        )
        assert self.last.returncode == status, self.last.stderr
        return self.last

    def json(self, *words, **options):
        output = self(*words, "--json", **options).stdout
        assert output.count("\n") == 1
        return json.loads(output)

    def train(self, *words, target="y", plain=False, **options):
        """One fit of trees, unless the words choose a model or `plain` asks for the default one."""
        self.runs += 1
        chooses = plain or any(str(word).startswith(("--model", "--config")) for word in words)
        return self.json(
            "train",
            *([] if chooses else ["--model=trees"]),
            *words,
            "--target",
            target,
            "--out",
            f"run{self.runs}",
            **options,
        )

    def backtest(self, *words, **options):
        self.runs += 1
        return self.json("backtest", *words, "--out", f"run{self.runs}", **options)

    def study(self, job, *words, **options):
        self.runs += 1
        return self.json(job, *words, "--target=y", "--out", f"run{self.runs}", **options)

    def model(self, *words, **options):
        """The bytes of a short training's model."""
        run = self.train(*words, "--set", "n_estimators=5", **options)["run"]
        return next(Path(run).glob("model.*")).read_bytes()

    def predict(self, result, *words, **options):
        return list(csv.DictReader(io.StringIO(self("predict", result["run"], *words, **options).stdout)))

    def refuses(self, *words, saying, status=2, **options):
        """Checks for one error line with each of the phrases, and that no file was made or removed."""
        before = sorted(path for path in self.folder.rglob("*") if path.name != "runs")
        done = self(*words, status=status, **options)
        errors = [
            line
            for line in done.stderr.splitlines()
            if not line.startswith(
                (
                    "note: ",
                    "training: ",
                    "backtest: ",
                    "tuning: ",
                    "comparing: ",
                    "members: ",
                    "embedding: ",
                    "bag ",
                    "bags: ",
                )
            )
        ]
        assert len(errors) == 1, done.stderr
        assert errors[0].startswith("snug: error: ")
        for phrase in [saying] if isinstance(saying, str) else saying:
            assert phrase in errors[0]
        assert done.stdout == ""
        assert sorted(path for path in self.folder.rglob("*") if path.name != "runs") == before


@pytest.fixture(scope="session", autouse=True)
def _shared_cache(tmp_path_factory):
    """Never the user's, and one for all, so that each device is checked once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SNUG_GPU_CHECK", raising=False)
        yield


@pytest.fixture
def snug(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_CPU", "CUDA_MEMORY_FRACTION", "SNUG_ISA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(DRIVERS / "none"))
    return Snug(tmp_path)


def write_table(path, rows, **options):
    with open(path, "w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_lines(path, lines):
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def make_rows(count=400, seed=1):
    """y follows x and the colour, and not the noise."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        x, colour = round(draw.uniform(0, 10), 2), draw.choice(["red", "green", "blé"])
        y = 3 * x + {"red": 0, "green": 10, "blé": 25}[colour] + draw.gauss(0, 1)
        rows.append({"x": x, "colour": colour, "noise": draw.randrange(100), "y": round(y, 2)})
    return rows


@pytest.fixture
def data(snug):
    return write_table("data.csv", make_rows())


ROLES = ["--target=y", "--entity=who", "--time=day"]


def day(number):
    return str(datetime.date(2024, 1, 1) + datetime.timedelta(number))


def make_games(players=6, days=60, seed=1):
    """y follows the player's level, being at home, and the minutes of the game before."""
    draw = random.Random(seed)
    rows = []
    for player in range(players):
        level, minutes = draw.uniform(10, 40), 20
        for number in range(days):
            if draw.random() < 0.3:
                continue
            home, rival = draw.randrange(2), draw.choice("abcde")
            y = round(level + 6 * home + minutes / 2 + draw.gauss(0, 1), 1)
            minutes = draw.randrange(5, 40)
            share = "" if draw.random() < 0.2 else round(draw.random(), 2)
            game = {"home": home, "rival": rival, "minutes": minutes, "share": share, "y": y}
            rows.append({"who": f"p{player}", "day": day(number), **game})
    return rows


@pytest.fixture
def games(snug):
    return write_table("games.csv", make_games())


def read_table(result, name):
    return read_rows(Path(result["run"], name))


def limit_files(size):
    """A `preexec_fn` under which no file grows past `size` bytes, as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def need_engine(model):
    if model in ("xgboost", "lightgbm") and not (BUILD / "engines" / model).exists():
        assert not os.environ.get("SNUG_REQUIRE_ENGINES"), f"{model} is missing"
        pytest.skip(f"{model} is missing; `make engines` fetches it")


@pytest.fixture(params=["trees", "xgboost", "lightgbm"])
def model(request):
    need_engine(request.param)
    return request.param


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("SNUG_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"there is no real data in {folder}")
    return folder


def reseal(run, change=lambda description: None):
    """Makes a run's checksums match its files again, by the rule in docs/formats.md."""
    path = Path(run, "run.json")
    description = json.loads(path.read_text())
    del description["checksum"]
    change(description)
    for name, facts in description["files"].items():
        content = Path(run, name).read_bytes()
        facts.update(bytes=len(content), crc32=f"{zlib.crc32(content):08x}")
    text = json.dumps(description)[:-1] + ", "
    path.write_text(text + f'"checksum": "{zlib.crc32(text.encode()):08x}"}}')
