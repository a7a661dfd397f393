"""The walk: what each fit sees, what is written, and that neither the future nor the machine changes it."""

import random
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROLES, ROOT, day, make_games, need_engine, read_table, unsanitised, write_table

WALK = [*ROLES, "--known=home,rival", "--test-start", day(35)]
QUICK = ["--set=n_estimators=15", "--set=learning_rate=0.3", "--set=subsample=0.8"]
WAYS = {
    "pooled": [],
    "per entity": ["--per-entity", *QUICK],
    "early stopping per entity": ["--per-entity", "--min-history=28", "--fallback=pooled"],
    "sliding and delayed": ["--train-days=20", "--label-delay=2", *QUICK],
    "mlp": ["--model=mlp", "--per-entity", "--set=hidden=8", "--set=dropout=0.1", "--epochs=4", "--set=patience=2"],
    "xgboost": ["--model=xgboost", "--per-entity", *QUICK],
    "lightgbm": ["--model=lightgbm", "--per-entity", "--set=n_estimators=5"],
}


def forecasts(result, until="9999"):
    return [{**row, "actual": ""} for row in read_table(result, "predictions.csv") if row["time"] <= until]


def files(result):
    changing = ("run.json", "report.html", "settings.yaml")
    return {path.name: path.read_bytes() for path in Path(result["run"]).iterdir() if path.name not in changing}


@pytest.mark.parametrize("way", WAYS)
def test_later_outcomes_change_no_prediction(snug, way):
    need_engine(way)
    rows, draw = make_games(), random.Random(5)
    before = snug.backtest(write_table("games.csv", rows), *WALK, *WAYS[way])
    for row in rows:
        if row["day"] >= day(45):
            row.update(y=draw.uniform(-1e4, 1e4), minutes=draw.choice(["", 1e9]), share=0)
    after = snug.backtest(write_table("games.csv", rows), *WALK, *WAYS[way])
    assert forecasts(after, day(45)) == forecasts(before, day(45))
    assert forecasts(after) != forecasts(before)
    shorter = snug.backtest("games.csv", *WALK, *WAYS[way], "--test-end", day(45))
    assert forecasts(shorter) == forecasts(before, day(45))


@pytest.mark.parametrize("way", WAYS)
def test_threads_and_the_rows_order_change_no_byte(snug, way):
    need_engine(way)
    rows = make_games(players=9)
    rows += [{**row, "y": row["y"] + 5} for row in rows[::9]]
    flags = [*WALK, *WAYS[way], "--save-models", "--save-features"]
    first = files(snug.backtest(write_table("games.csv", rows), *flags, "--threads=1"))
    assert files(snug.backtest(write_table("games.csv", rows[::-1]), *flags, "--threads=2")) == first
    random.Random(1).shuffle(rows)
    assert files(snug.backtest(write_table("games.csv", rows), *flags, "--n-jobs=5")) == first


def test_a_delayed_label_is_unseen_until_it_is_known(snug):
    """The target is a 5-day forward return, so it is known five rows later."""
    draw, level, rows = random.Random(7), [100.0], []
    for _ in range(305):
        level.append(level[-1] + draw.gauss(0, 1))
    rows = [
        {"day": day(number), "close": level[number], "y": level[number + 5] - level[number]} for number in range(300)
    ]
    flags = ["--target=y", "--time=day", "--test-start", day(200), "--recalibrate-days=1", *QUICK]
    leaky = snug.backtest(write_table("prices.csv", rows), *flags)
    honest = snug.backtest("prices.csv", *flags, "--label-delay=5")
    assert leaky["metrics"]["correlation"] > 0.6 > 0.3 > honest["metrics"]["correlation"]
    for row in rows[245:]:
        row["y"] = 50
    changed = snug.backtest(write_table("prices.csv", rows), *flags, "--label-delay=5")
    assert forecasts(changed, day(250)) == forecasts(honest, day(250))
    assert forecasts(changed, day(251)) != forecasts(honest, day(251))


@pytest.mark.parametrize("way", [[], ["--per-entity"]])
def test_a_fold_is_a_fit_on_the_rows_before_it(snug, games, way):
    rows = make_games()
    walked = snug.backtest(games, *WALK, *QUICK, *way)
    earlier = write_table("earlier.csv", [row for row in rows if row["day"] < day(42)])
    saved = snug.backtest(earlier, *WALK, *QUICK, *way, "--save-models")
    week = sorted((row for row in rows if day(42) <= row["day"] < day(49)), key=lambda row: (row["day"], row["who"]))
    predicted = [row["prediction"] for row in snug.predict(saved, write_table("week.csv", week))]
    assert predicted == [row["prediction"] for row in forecasts(walked) if day(42) <= row["time"] < day(49)]
    if not way:
        trained = snug.train(earlier, *ROLES, "--known=home,rival", *QUICK)
        assert Path(trained["run"], "model.json").read_bytes() == files(saved)["model.json"]


def test_the_scores_are_those_of_the_predictions(snug):
    rows = make_games()
    rows[-1]["y"] = ""
    result = snug.backtest(write_table("games.csv", rows), *WALK)
    found = read_table(result, "predictions.csv")
    assert list(found[0]) == ["entity", "time", "actual", "prediction", "baseline"]
    assert [(row["time"], row["entity"]) for row in found] == sorted(
        (row["day"], row["who"]) for row in rows if row["day"] >= day(35)
    )
    assert sum(row["actual"] == "" for row in found) == 1

    def check(some, scores, name):
        actual, predicted = zip(
            *((float(row["actual"]), float(row[name])) for row in some if row["actual"]), strict=True
        )
        errors = [a - b for a, b in zip(actual, predicted, strict=True)]
        assert float(scores["mae"]) == pytest.approx(statistics.fmean(map(abs, errors)), rel=1e-5)
        assert float(scores["rmse"]) == pytest.approx(statistics.fmean(error**2 for error in errors) ** 0.5, rel=1e-5)
        assert float(scores["correlation"]) == pytest.approx(statistics.correlation(actual, predicted), abs=1e-5)

    check(found, result["metrics"], "prediction")
    check(found, result["baseline"], "baseline")
    check([row for row in found if day(42) <= row["time"] < day(49)], result["folds"][1]["metrics"], "prediction")
    check([row for row in found if row["entity"] == "p2"], read_table(result, "entities.csv")[2], "prediction")
    features = read_table(snug.backtest("games.csv", *WALK, *QUICK, "--save-features"), "features.csv")
    assert [row["baseline"] for row in found] == [row["y_ewm10"] for row in features[-len(found) :]]
    assert (result["fits"], len(result["folds"])) == (4, 4)


def test_it_says_plainly_who_won(snug, games):
    assert "The model beats the baseline" in snug("backtest", games, *WALK).stdout
    text = snug("backtest", games, *WALK, "--set=n_estimators=1", "--out=lost").stdout
    page = Path("lost/report.html").read_text()
    assert "The model loses to the baseline: its RMSE is" in text
    assert "The model loses to the baseline" in page
    assert page.count("<svg") >= 5
    assert ">p5<" in page


@pytest.mark.parametrize(
    ("flags", "starts", "learnt"),
    [
        ([], [35, 42, 49, 56], lambda cut: (0, cut)),
        (["--recalibrate-days=0"], [35], lambda cut: (0, cut)),
        (["--recalibrate-days=10", "--test-end", day(45).replace("-", "")], [35, 45], lambda cut: (0, cut)),
        (["--train-days=14"], [35, 42, 49, 56], lambda cut: (cut - 14, cut)),
        (["--train-start", day(10), "--train-end", day(29)], [35, 42, 49, 56], lambda cut: (10, cut - 5)),
    ],
)
def test_the_calendar(snug, games, flags, starts, learnt):
    folds = snug.backtest(games, *WALK, *QUICK, *flags)["folds"]
    assert [fold["start"] for fold in folds] == [day(number) for number in starts]
    for fold, cut in zip(folds, starts, strict=True):
        assert fold["train_rows"] == sum(
            day(learnt(cut)[0]) <= row["day"] < day(learnt(cut)[1]) for row in make_games()
        )


@pytest.mark.parametrize("flags", [[], ["--per-player"], ["--per-player", "--fallback=pooled"]])
def test_entities_with_little_history_are_predicted_and_counted(snug, flags):
    rows = make_games()
    rows += [{**rows[0], "who": "rare", "day": day(number), "y": 70} for number in (3, 9, 40)]
    rows += [{**rows[0], "who": "new", "day": day(number), "y": 70} for number in (50, 51)]
    result = snug.backtest(write_table("games.csv", rows), *WALK, *QUICK, *flags, "--save-models")
    assert (result["walk"]["short_entities"], result["walk"]["short_rows"]) == (2, 3)
    short = [row for row in forecasts(result) if row["entity"] in ("rare", "new")]
    mean = statistics.fmean(row["y"] for row in rows if row["day"] < day(49))
    assert [float(row["baseline"]) for row in short] == pytest.approx([70, mean, 70])
    by_baseline = flags == ["--per-player"]
    assert [row["prediction"] == row["baseline"] for row in short] == [by_baseline] * 3
    assert result["baseline_rows"] == 3 * by_baseline
    slate = write_table("slate.csv", [{"who": who, "day": day(61), "home": 1, "rival": "a"} for who in ("rare", "p0")])
    assert snug.json("predict", result["run"], slate)["baseline_rows"] == by_baseline


@pytest.mark.parametrize("labels", ["ny", "abc"])
def test_classes(snug, labels, model):
    rows = [{**row, "y": labels[(row["home"] + int(row["who"][1])) % len(labels)]} for row in make_games()]
    rows += [{**row, "who": "always", "y": labels[0]} for row in rows if row["who"] == "p0"]
    flags = [
        *WALK,
        "--per-entity",
        "--model",
        model,
        "--set=n_estimators=30",
        "--set=learning_rate=0.5",
        "--save-models",
    ]
    result = snug.backtest(write_table("games.csv", rows), *flags)
    assert result["metrics"]["accuracy"] > 0.9 > result["baseline"]["accuracy"]
    assert list(forecasts(result)[0])[5:] == [f"p_{label}" for label in labels]
    slate = [{"who": who, "day": day(61), "home": 1, "rival": "a"} for who in ("always", "p0")]
    assert [row["prediction"] for row in snug.predict(result, write_table("slate.csv", slate))] == list(labels[:2])


def test_sqlite_gives_the_same(snug, games):
    with closing(sqlite3.connect("games.db")) as database, database:
        database.execute("CREATE TABLE logs (who, day, home, rival, minutes, share, y)")
        values = [[None if cell == "" else cell for cell in row.values()] for row in make_games()]
        database.executemany("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)", values)
    flags = [*WALK, *QUICK, "--per-entity", "--save-models"]
    assert files(snug.backtest("--db-path=games.db", *flags)) == files(snug.backtest(games, *flags))


def test_an_old_xgboost_config_runs_on_the_library(snug, games):
    need_engine("xgboost")
    text = (ROOT / "examples" / "xgboost_default.yaml").read_text().replace("type: trees", "type: xgboost")
    Path("old.yaml").write_text(text + "    tree_method: gpu_hist\n    predictor: gpu_predictor\n    gpu_id: 0\n")
    result = snug.backtest(games, *WALK, "--per-player", "--model-config=old.yaml", "--recalibrate-days=0")
    assert (result["plan"]["engine"], result["plan"]["device"], result["fits"]) == ("xgboost", "cpu", 6)
    assert "is the quicker way to the same model" in snug.last.stderr


def test_plan_takes_a_backtests_flags(snug, games):
    assert "fits 24: of up to" in snug("plan", games, *WALK, "--per-entity").stdout
    assert [path.name for path in Path().iterdir()] == [games]


@unsanitised
def test_fewer_fits_run_at_once_under_a_tight_budget(snug):
    flags = [write_table("games.csv", make_games(players=300)), *WALK, "--recalibrate-days=2", *QUICK, "--threads=4"]
    roomy = snug.backtest(*flags)
    budget = roomy["plan"]["bytes"] * 3 // 4
    tight = snug.backtest(*flags, "--memory", budget)
    assert (roomy["plan"]["workers"], tight["plan"]["workers"]) == (4, 1)
    assert roomy["peak_bytes"] <= roomy["plan"]["bytes"]
    assert tight["peak_bytes"] <= budget
    assert files(tight) == files(roomy)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target=y"], "no --time"),
        (["--target=y", "--time=day", "--per-player"], "needs --entity"),
        ([*ROLES, "--test-start=03/04/2024"], "such as 20250131"),
        ([*ROLES, "--test-start=20240231"], "such as 20250131"),
        ([*ROLES, "--test-start=20250101"], "its times run from 2024-01-01 to"),
        ([*ROLES, "--test-start=20240101"], "too few targets to learn from"),
        ([*WALK, "--test-end=20240105"], "--test-end is before"),
        ([*WALK, "--train-end", day(35)], "would see what it is tested on"),
        ([*WALK, "--per-entity", "--min-history=500"], "lower --min-history"),
        ([*WALK, "--folds=3"], "does not take --folds"),
        ([*WALK, "--set=max_dept=3"], "max_depth"),
    ],
)
def test_bad_flags_are_refused(snug, games, flags, cause):
    snug.refuses("backtest", games, *flags, saying=cause)


def test_a_failed_fit_is_named_and_leaves_nothing(snug, games):
    flags = ["--per-entity", "--set=learning_rate=100", "--set=n_estimators=100", "--threads=1"]
    snug.refuses("backtest", games, *WALK, *flags, saying=['the fit of "p0" at 2024-02-05', "overflowed"], status=1)


def test_predict_needs_sound_saved_models(snug, games):
    snug.refuses("predict", snug.backtest(games, *WALK, *QUICK)["run"], games, saying="with --save-models")
    run = snug.backtest(games, *WALK, *QUICK, "--per-entity", "--save-models")["run"]
    content = Path(run, "models.sqlite").read_bytes()
    Path(run, "models.sqlite").write_bytes(content[:20000] + bytes(4096) + content[24096:])
    snug.refuses("predict", run, games, saying="models.sqlite is damaged")


@unsanitised
def test_real_seasons_and_prices(snug, real_data):
    logs = real_data / "nba" / "game_logs_2023-24.csv"
    result = snug.backtest(logs, "--config", ROOT / "examples" / "nba.yaml", "--recalibrate-days=0")
    assert result["metrics"]["rmse"] < result["baseline"]["rmse"]
    slate = write_table("slate.csv", [{"PLAYER_ID": 203999, "GAME_DATE": "2024-04-16", "MATCHUP": "DEN vs. LAL"}])
    assert 45 < float(snug.predict(result, slate)[0]["prediction"]) < 70

    march = ["--test-start=20240301", "--test-end=20240331", "--per-player", "--set=n_estimators=5"]
    assert snug.backtest(logs, "--target=FANTASY_PTS", "--entity=PLAYER_ID", "--time=GAME_DATE", *march)["fits"] == 1784

    others = [
        ["nba-dfs/df_2018-19.csv", "--target=FPTS", "--entity=Name", "--time=Date", "--known=Salary,Home"],
        ["nba-playoffs", "--target=points", "--entity=personId", "--time=game_date"],
        ["stocks", "--target=Adj Close", "--entity=file", "--time=Date"],
    ]
    for path, *roles in others:
        result = snug.backtest(real_data / path, *roles, "--recalibrate-days=0")
        assert result["metrics"]["rmse"] < result["baseline"]["rmse"]
