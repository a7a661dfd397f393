"""Each expiry's smile, against chains whose true smiles are known."""

import itertools
import math
import random
import re
from pathlib import Path

import pytest
from chains import formula, market, normal, write

TERMS = ["--spot", 100, "--rate", 0.03, "--dividend", 0.03]
NAMES = "type,strike,years,bid,ask,IV"
STRIKES = range(70, 131, 2)


def ssvi(strike, years, level=0.2, skew=-0.6):
    """Gatheral and Jacquier's surface, which has no arbitrage."""
    variance = level**2 * years
    x = math.log(strike / 100) / math.sqrt(variance * (1 + variance))
    return math.sqrt(variance / 2 * (1 + skew * x + math.sqrt((x + skew) ** 2 + 1 - skew**2)) / years)


def line(kind, strike, years, vol, shift=0.0):
    price = formula(kind, 100, strike, years, 0.03, vol, 0.03) + shift
    return f"{kind},{strike},{years},{max(0, price - 0.02)},{price + 0.02},0.001"


def out_of_the_money(years, vol_at, shift_at=lambda _: 0.0):
    return [line("put" if k < 100 else "call", k, years, vol_at(k), shift_at(k)) for k in STRIKES]


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_chains_smile_is_near_the_truth_and_its_prices_are_convex(snug, seed):
    draw = random.Random(seed)
    years, level, skew = draw.uniform(0.05, 2), draw.uniform(0.15, 0.6), draw.uniform(-0.8, 0.3)
    shifts = {k: draw.uniform(-0.015, 0.015) for k in STRIKES} | {draw.randrange(90, 111, 2): 1.5}
    write("c.csv", [NAMES, *out_of_the_money(years, lambda k: ssvi(k, years, level, skew), shifts.get)])
    rows = market(snug, "options", "c.csv", *TERMS)
    calls = [
        formula("call", 100, k, years, 0.03, float(r["smile_vol"]), 0.03) for k, r in zip(STRIKES, rows, strict=True)
    ]
    assert calls == pytest.approx(
        [formula("call", 100, k, years, 0.03, ssvi(k, years, level, skew), 0.03) for k in STRIKES], abs=0.02
    )
    drops = [a - b for a, b in itertools.pairwise(calls)]
    assert drops == sorted(drops, reverse=True)
    assert drops[-1] > 0
    (smile,) = snug.json("market", "options", "c.csv", *TERMS)["smiles"]
    assert (smile["quotes"] - smile["inside_spread"], smile["butterfly_free"]) == (1, True)
    assert smile["atm_vol"] == pytest.approx(level, abs=1e-3)


def test_rows_with_no_usable_price_take_their_greeks_from_the_smile_or_have_none(snug):
    unusable = ["call,81,0.5,10,11,0.001", "put,93,0.5,0,0,0.9", "put,107,0.5,9,8,0.9", "call,81,0.7,10,11,0.5"]
    write("c.csv", [NAMES, *out_of_the_money(0.5, lambda k: ssvi(k, 0.5)), *unusable])
    *usable, below, empty, crossed, lone = market(snug, "options", "c.csv", *TERMS)
    assert {row["vol_source"] for row in usable if row["status"] == "ok"} == {"implied"}
    for row, status in [(below, "below_bound"), (empty, "no_quote"), (crossed, "no_quote")]:
        strike, vol = float(row["strike"]), float(row["vol"])
        assert (row["status"], row["vol_source"], row["implied_vol"]) == (status, "smile", "")
        assert vol == pytest.approx(ssvi(strike, 0.5), abs=1e-3)
        call_delta = normal(math.log(100 / strike) / vol / 0.5**0.5 + vol * 0.5**0.5 / 2)
        assert float(row["delta"]) == pytest.approx((call_delta - (row["type"] == "put")) * math.exp(-0.015))
    assert [lone[name] for name in ("status", "vol", "delta", "vol_source")] == ["below_bound", "", "", ""]


@pytest.mark.parametrize(("later_vol", "is_free"), [(0.3, True), (0.2999 / 2**0.5, True), (0.15, False)])
def test_calendar_arbitrage_is_removed_within_the_spreads_and_otherwise_reported(snug, later_vol, is_free):
    write("c.csv", [NAMES, *out_of_the_money(1, lambda _: 0.3), *out_of_the_money(2, lambda _: later_vol)])
    result = snug.json("market", "options", "c.csv", *TERMS)
    assert [smile["calendar_free"] for smile in result["smiles"]] == [True, is_free]
    assert ("calendar arbitrage in the smile of 2 years" in snug.last.stderr) != is_free
    assert result["smiles"][1]["atm_vol"] == pytest.approx(later_vol, abs=1e-3)


def test_quotes_with_a_negative_density_are_not_followed(snug):
    write("c.csv", [NAMES, *out_of_the_money(0.25, lambda k: 0.2 + 0.15 * math.exp(-(((k - 100) / 6) ** 2)))])
    assert any(row["kind"] == "butterfly" for row in market(snug, "arbitrage", "c.csv", *TERMS))
    (smile,) = snug.json("market", "options", "c.csv", *TERMS)["smiles"]
    assert smile["inside_spread"] < smile["quotes"]
    assert smile["butterfly_free"]


def test_the_report_draws_the_smile_through_each_bid_and_ask(snug):
    write("c.csv", [NAMES, *out_of_the_money(1, lambda k: ssvi(k, 1))])
    market(snug, "options", "c.csv", *TERMS, "--report", "smiles.html")
    page = Path("smiles.html").read_text()
    whiskers = [tuple(map(float, found)) for found in re.findall(r"M([\d.]+) ([\d.]+)h3m-1.5 0V([\d.]+)", page)]
    curve = [tuple(map(float, at.split(","))) for at in re.search(r'points="([^"]*)"', page)[1].split()]
    assert len(whiskers) == len(STRIKES)
    for x, bid, ask in whiskers:
        assert ask - 2 < min(curve, key=lambda at, x=x: abs(at[0] - x - 1.5))[1] < bid + 2
    assert "inside 31 of 31 spreads" in page
