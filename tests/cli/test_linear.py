"""--model linear. tests/python/test_linear_models.py holds its coefficients to scikit-learn's."""

import json
import math
import random
import re
import signal
from pathlib import Path

import pytest
from conftest import ROLES, day, make_rows, read_table, reseal, write_table
from test_nets import amounts
from test_resuming import interrupt

LINEAR = "--model=linear"


def model_file(result):
    return Path(result["run"], "linear.json")


def terms(result):
    """By column, or by column and category, where None is the missing value."""
    found = {}
    for term in result["coefficients"]["terms"]:
        found[term["column"] if "fill" in term else (term["column"], term.get("category"))] = term["coefficient"]
    return found


def test_the_coefficients_are_named_and_in_the_columns_own_units(snug, data):
    result = snug.train(data, LINEAR)
    found = terms(result)
    assert found["x"] == pytest.approx(3, abs=0.1)
    assert found["noise"] == pytest.approx(0, abs=0.01)
    assert found["colour", "blé"] - found["colour", "red"] == pytest.approx(25, abs=0.5)
    assert result["coefficients"]["intercept"] + found["colour", "red"] == pytest.approx(0, abs=0.7)
    assert list(found)[-1] == "noise"
    assert list(result["importance"]) == ["colour", "x", "noise"]
    assert result["metrics"]["rmse"] < 1.2

    summary = snug("train", data, "--target=y", LINEAR, "--out=shown").stdout
    assert re.search(rf"\n +x, per unit +{found['x']:.4g}\n", summary)
    assert re.search(rf"\n +colour = blé +{found['colour', 'blé']:.4g}\n", summary)
    assert f"<td>colour = blé</td>\n<td>{found['colour', 'blé']:.4g}</td>" in Path("shown/report.html").read_text()
    assert "x, per unit" in snug("train", data, "--target=y", LINEAR, "--out=shown", "--resume").stdout


def margin_by_hand(model, row):
    margin = model["intercept"]
    for column in model["columns"]:
        cell = row[column["name"]]
        if "categories" in column:
            margin += column["categories"].get(cell, column["missing"])
        elif cell == "":
            margin += column["coefficient"] * column["fill"] + column["missing"]
        else:
            margin += column["coefficient"] * (cell - column.get("offset", 0))
    return margin


@pytest.mark.parametrize("binary", [False, True])
def test_the_file_is_enough_to_predict_by_hand(snug, binary):
    rows = make_rows()
    for number, row in enumerate(rows):
        row["y"] = int(row["y"] + 7 * (number % 3) > 30) if binary else row["y"] + 40 * (number % 7 == 0)
        row |= {"x": ""} if number % 7 == 0 else {"colour": ""} if number % 11 == 0 else {}
    result = snug.train(write_table("gaps.csv", rows), LINEAR)
    assert binary or terms(result)["x", None] == pytest.approx(40, abs=5)
    rows[1] |= {"colour": "unseen", "noise": ""}
    margins = [margin_by_hand(json.loads(model_file(result).read_text()), row) for row in rows]
    found = [float([*row.values()][-1]) for row in snug.predict(result, write_table("new.csv", rows))]
    assert found == pytest.approx([1 / (1 + math.exp(-each)) for each in margins] if binary else margins, abs=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e30, 0), (1, 1e12), (100_000_000, 0)])
def test_any_scale_of_feature_gives_the_same_model_and_it_extrapolates(snug, scale, shift):
    """The last has whole numbers that float32 merges, which trees read by their ranks."""
    rows = [row | {"x": round(row["x"], 1) + number % 2 * 1e-8} for number, row in enumerate(make_rows())]
    plain = snug.train(write_table("plain.csv", rows), LINEAR, "--set=penalty=1")

    def moved(x):
        return round(x * scale) if scale == 100_000_000 else x * scale + shift

    result = snug.train(write_table("moved.csv", [r | {"x": moved(r["x"])} for r in rows]), LINEAR, "--set=penalty=1")
    assert terms(result)["x"] * scale == pytest.approx(terms(plain)["x"], rel=1e-4)
    intercept = result["coefficients"]["intercept"] + terms(result)["x"] * shift
    assert intercept == pytest.approx(plain["coefficients"]["intercept"], abs=0.01)
    far = amounts(snug, result, write_table("far.csv", [rows[0] | {"x": moved(1000)}]))
    assert far == pytest.approx(amounts(snug, plain, write_table("far.csv", [rows[0] | {"x": 1000}])), rel=1e-4)


def test_a_target_far_from_zero_is_in_the_intercept(snug):
    result = snug.train(write_table("far.csv", [row | {"y": row["y"] + 1e10} for row in make_rows()]), LINEAR)
    assert result["target"]["offset"]
    assert result["coefficients"]["intercept"] + terms(result)["colour", "red"] == pytest.approx(1e10, abs=1)


def test_validation_chooses_a_strong_penalty_for_noise_and_a_weak_one_for_signal(snug):
    draw = random.Random(2)
    rows = [{f"x{i}": round(draw.gauss(0, 1), 3) for i in range(40)} for _ in range(150)]
    noise = snug.train(write_table("noise.csv", [row | {"y": draw.gauss(0, 1)} for row in rows]), LINEAR, "--folds=3")
    assert noise["coefficients"]["penalty"] > 100
    assert noise["metrics"]["rmse"] < 1.02 * noise["baseline"]["rmse"]
    exact = snug.train(write_table("exact.csv", [row | {"y": sum(row.values())} for row in rows]), LINEAR, "--folds=3")
    assert exact["coefficients"]["penalty"] < 1e-3
    assert exact["metrics"]["rmse"] < 1e-3
    assert "still improving" not in snug.last.stderr


@pytest.mark.parametrize("binary", [False, True])
def test_it_finds_what_lies_in_the_small_difference_of_two_columns(snug, binary):
    draw = random.Random(5)
    rows = []
    for _ in range(300):
        price, move = draw.uniform(50, 150), draw.gauss(0, 0.05)
        y = move + draw.gauss(0, 0.01)
        rows.append({"open": price, "close": price + move, "y": int(y > 0) if binary else y})
        rows[-1] |= {f"x{i}": draw.random() for i in range(10)}
    result = snug.train(write_table("prices.csv", rows), LINEAR)
    loss = "logloss" if binary else "rmse"
    assert result["metrics"][loss] < 0.5 * result["baseline"][loss]


def test_repeated_columns_and_separable_classes_need_no_penalty(snug):
    rows = [row | {"again": row["x"]} for row in make_rows()]
    found = terms(snug.train(write_table("twice.csv", rows), LINEAR, "--set=penalty=0"))
    assert [found["x"], found["again"]] == pytest.approx([1.5, 1.5], abs=0.05)
    apart = write_table("apart.csv", [row | {"y": int(row["x"] > 5)} for row in rows])
    assert snug.train(apart, LINEAR, "--set=penalty=0", "--valid-fraction=0")["metrics"]["accuracy"] == 1


def test_a_penalty_that_leaves_nothing_is_named(snug, data):
    result = snug.train(data, LINEAR, "--set=penalty=1e30")
    assert result["metrics"]["rmse"] == pytest.approx(result["baseline"]["rmse"])
    assert snug.last.stderr.count("note: ") == 1
    assert "the penalty may be too large" in snug.last.stderr


def test_a_long_list_of_terms_is_cut_short_but_the_file_has_them_all(snug):
    rows = [{"<b>": f"<i>{number % 1100}", "y": number % 1100 % 6} for number in range(3300)]
    result = snug.train(write_table("many.csv", rows), LINEAR, "--set=penalty=1", "--valid-fraction=0")
    assert result["coefficients"]["term_count"] == 1100 > len(result["coefficients"]["terms"])
    assert len(json.loads(model_file(result).read_text())["columns"][0]["categories"]) == 1100
    page = Path(result["run"], "report.html").read_text()
    assert "&lt;b&gt; = &lt;i&gt;" in page
    assert "<i>" not in page
    assert "linear.json has all 1,100" in page


def test_backtests_searches_and_comparisons_take_it(snug, games, data):
    walk = snug.backtest(games, *ROLES, "--known=home", LINEAR, "--save-models")
    assert walk["metrics"]["rmse"] < 0.7 * walk["baseline"]["rmse"]
    columns = {column["name"]: column for column in json.loads(model_file(walk).read_text())["columns"]}
    assert columns["home"]["coefficient"] == pytest.approx(6, abs=1)
    slate = write_table("slate.csv", [{"who": "p0", "day": day(60), "home": 1}])
    assert len(snug.predict(walk, slate)) == 1

    search = snug.study("tune", data, LINEAR, "--n-trials=5")
    assert len({row["penalty"] for row in read_table(search, "trials.csv")}) == 5
    assert terms(search)["x"] == pytest.approx(3, abs=0.1)

    ranked = snug.study("compare", data, "--vary=model=trees,linear", "--vary=penalty=0.1,1e5", "--seeds=1")
    assert [each["settings"]["model"] for each in ranked["experiments"]] == ["linear", "trees", "linear"]


def test_threads_and_interruptions_change_no_byte(snug):
    draw = random.Random(3)
    rows = [row | {f"x{i}": draw.randrange(99) for i in range(12)} for row in make_rows(12_000)]
    words = [write_table("data.csv", [row | {"y": int(row["y"] // 20)} for row in rows]), "--target=y", LINEAR]
    unbroken = snug.json("train", *words, "--threads=1")
    assert interrupt(snug, words, signal.SIGKILL) == -signal.SIGKILL
    interrupt(snug, words, signal.SIGKILL, 0.1)
    resumed = snug.json("train", *words, "--threads=3", "--out=run", "--resume")
    assert model_file(resumed).read_bytes() == model_file(unbroken).read_bytes()


@pytest.mark.parametrize(
    ("flag", "saying"),
    [
        ("--epochs=3", "takes --set penalty"),
        ("--set=max_depth=3", "max_depth"),
        ("--set=penalty=-1", "penalty"),
        ("--init-from=elsewhere", "--model linear is not one"),
    ],
)
def test_what_it_cannot_use_is_refused(snug, data, flag, saying):
    snug.refuses("train", data, "--target=y", LINEAR, flag, saying=saying)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ('"version": 1', '"version": 2', "version"),
        ('"identity"', '"logit"', "link"),
        ('"red":', '"pink": 1, "red":', "categories"),
        ('"coefficient"', '"slope"', "coefficients"),
        ('"fill"', '"exponent": 1e9, "fill"', "columns"),
    ],
)
def test_a_file_that_does_not_suit_its_run_is_refused(snug, data, old, new, part):
    result = snug.train(data, LINEAR)
    model_file(result).write_text(model_file(result).read_text().replace(old, new))
    reseal(result["run"])
    snug.refuses("predict", result["run"], data, saying=["linear.json", part])
