"""Which method prices an American option, and dividends on set dates."""

import math
from pathlib import Path

import pytest
from chains import formula, market, numbers, write

DATED = ["--as-of=2026-01-02", "--spot=100", "--rate=0.05"]
DIVIDENDS = {"2026-04-02": 2.0, "2026-10-02": 2.5}
# From 16:00 in winter until 09:30 in summer.
YEARS_UNTIL = [(90 - 7.5 / 24) / 365, (273 - 7.5 / 24) / 365]


@pytest.fixture
def put(snug):
    return write("put.csv", ["type,strike,spot,years,rate,vol,style", "put,40,36,1,0.06,0.2,american"])


@pytest.fixture
def paying(snug):
    write("dividends.csv", ["date,amount", "2027-06-01,9", *(f"{day},{cash}" for day, cash in DIVIDENDS.items())])
    rows = [f"{side},{strike},2027-01-02,0.25" for side, strike in [("call", 90), ("put", 110), ("call", 5)]]
    return ["options", write("chain.csv", ["type,strike,expiry,vol", *rows]), "--dividend-file=dividends.csv"]


def test_auto_takes_the_boundary_unless_steps_are_given(snug, put):
    rows = market(snug, "options", put)
    assert "method: the exercise boundary" in snug.last.stderr
    assert numbers(rows, "model_price") == [pytest.approx(4.4866744, abs=1e-6)]
    assert market(snug, "options", put, "--method=boundary") == rows
    stepped = market(snug, "options", put, "--steps=64")
    assert "method: a lattice of 64 steps" in snug.last.stderr
    assert stepped == market(snug, "options", put, "--steps=64", "--method=lattice") != rows
    snug.refuses("market", "options", put, "--method=boundary", "--device=opencl", saying="runs on the CPU", status=3)


def test_two_boundaries_go_to_the_lattice_with_a_notice(snug, put):
    rates = ["--rate=-0.01", "--dividend=-0.04"]
    rows = market(snug, "options", put, *rates, "--method=boundary")
    assert "1 option that the boundary method cannot price (two boundaries under negative rates)" in snug.last.stderr
    assert rows == market(snug, "options", put, *rates, "--method=lattice")


def test_a_european_option_loses_the_dividends_present_value(snug, paying):
    escrow = sum(cash * math.exp(-0.05 * years) for cash, years in zip(DIVIDENDS.values(), YEARS_UNTIL, strict=True))
    rows = market(snug, *paying, *DATED)
    assert "2 of the 3 in dividends.csv fall before the last expiry" in snug.last.stderr
    wanted = [formula(row["type"], 100 - escrow, float(row["strike"]), 1, 0.05, 0.25) for row in rows]
    assert numbers(rows, "model_price") == pytest.approx(wanted, abs=1e-9)


def test_american_options_with_dividends_match_quantlibs_finite_differences(snug, paying):
    rows = market(snug, *paying, *DATED, "--style=american")
    assert "dividends on set dates" in snug.last.stderr
    assert numbers(rows, "model_price")[:2] == pytest.approx([15.3594, 15.7343], abs=2e-3)
    # So deep a call is exercised just before the first dividend.
    assert float(rows[2]["model_price"]) == pytest.approx(100 - 5 * math.exp(-0.05 * YEARS_UNTIL[0]), abs=1e-4)


@pytest.mark.parametrize("style", ["european", "american"])
def test_greeks_and_implied_volatility_follow_the_dividends(snug, paying, style):
    def prices(*changes):
        return numbers(market(snug, *paying, *DATED, f"--style={style}", "--steps=2048", *changes), "model_price")[:2]

    rows = market(snug, *paying, *DATED, f"--style={style}", "--steps=2048")[:2]
    for greek, low, high, width in [
        ("delta", "--spot=99", "--spot=101", 2),
        ("rho", "--rate=0.045", "--rate=0.055", 0.01),
        ("theta", "--as-of=2025-12-23", "--as-of=2026-01-12", 20 / 365),
    ]:
        slopes = [(after - before) / width for before, after in zip(prices(low), prices(high), strict=True)]
        assert numbers(rows, greek) == pytest.approx(slopes, rel=0.01), greek
    quotes = [f"{row['type']},{row['strike']},2027-01-02,{row['model_price']}" for row in rows]
    write("chain.csv", ["type,strike,expiry,price", *quotes])
    implied = market(snug, *paying, *DATED, f"--style={style}", "--steps=2048")
    assert numbers(implied, "implied_vol") == pytest.approx([0.25, 0.25], abs=1e-6)


def test_a_bad_file_of_dividends_is_refused_with_its_cause(snug, paying):
    snug.refuses("market", *paying, *DATED, "--out=dividends.csv", saying="would overwrite")
    for text, saying in [
        ("date,amount\n2026-04-02,1\n2026-07-02,-1\n", "dividends.csv line 3: a dividend needs an amount"),
        ("date,amount\n2026-04-02,1\n,1\n", "dividends.csv line 3: a dividend needs a date"),
        ("when,amount\n2026-04-02,1\n", '"date"'),
    ]:
        Path("dividends.csv").write_text(text)
        snug.refuses("market", *paying, *DATED, saying=saying)
