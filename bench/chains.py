"""How far snug can be trusted on real option chains: its false alarms, its planted violations, and its smiles."""

import csv
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.special import ndtr

from bench.harness import REAL_DATA, SNUG, WORK, Result, run

CBOE, YAHOO = REAL_DATA / "options-cboe/spx_quotedata.csv", REAL_DATA / "options-yahoo/SPX_all.csv"
# Cboe's file has four lines above its rows. Each row has a call's cells and then a put's, with the symbol first.
TOP_LINES, CALL, PUT = 4, 1, 12
BID, ASK = 3, 4
RATE, LIQUID_OPEN_INTEREST, FEW = 0.011, 100, 20


def read_cboe() -> list[list[str]]:
    with CBOE.open(newline="") as file:
        return list(csv.reader(file))


def write_cboe(lines: list[list[str]]) -> Path:
    path = WORK / "cboe.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return path


def market(job: str, path: Path, *flags: object) -> pd.DataFrame:
    run(SNUG, "market", job, path, "--out", WORK / "market.csv", *flags)
    return pd.read_csv(WORK / "market.csv")


def plant_violations() -> tuple[Path, set[str]]:
    """In each expiry, one strike's call is bid a dollar above what the next lower strike's call is offered at."""
    lines, draw = read_cboe(), random.Random(0)
    expiries = defaultdict(list)
    for row in lines[TOP_LINES:]:
        if 20 < float(row[CALL + BID]) < 800:
            expiries[row[CALL][:-9]].append(row)
    planted = set()
    for rows in expiries.values():
        at = draw.randrange(1, len(rows))
        rise = float(rows[at - 1][CALL + ASK]) + 1 - float(rows[at][CALL + BID])
        for cell in (CALL + BID, CALL + ASK):
            rows[at][cell] = f"{float(rows[at][cell]) + rise:.2f}"
        planted.add(rows[at][CALL])
    return write_cboe(lines), planted


def chain_arbitrage() -> list[Result]:
    if not CBOE.exists():
        print(f"chain_arbitrage: skipped, as there is no {CBOE}")
        return []
    path, planted = plant_violations()
    results = []
    for name, flags in [("no rate", []), (f"--rate {RATE}", ["--rate", RATE])]:
        count, sold = len(market("arbitrage", CBOE, *flags)), market("arbitrage", path, *flags)["sell"]
        found, others = len(planted & set(sold)), int((~sold.isin(planted)).sum())
        measured = f"{count} violations; {found} of {len(planted)} planted ones found, beside {others} others"
        met = max(count, others) < FEW and found == len(planted)
        results.append(Result(f"arbitrage on Cboe's SPX chain, {name}", measured, "few, and every planted one", met))
    fresh, every = (len(market("arbitrage", YAHOO, "--max-quote-age", days)) for days in (5, 100_000))
    print(f"chain_arbitrage: Yahoo's SPX chain has {fresh} violations, or {every} with its stale quotes")
    return results


def black_prices(rows: pd.DataFrame, vols: Any) -> Any:
    side, total = np.where(rows["type"] == "call", 1, -1), vols * np.sqrt(rows["years"])
    d1 = np.log(rows["forward"] / rows["strike"]) / total + total / 2
    undiscounted = side * (rows["forward"] * ndtr(side * d1) - rows["strike"] * ndtr(side * (d1 - total)))
    return undiscounted * np.exp(-rows["rate"] * rows["years"])


def out_of_the_money(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(forward=rows["spot"] * np.exp((rows["rate"] - rows["dividend"]) * rows["years"]))
    return rows[((rows["type"] == "call") == (rows["strike"] >= rows["forward"])) & (rows["status"] == "ok")]


def share_inside(rows: pd.DataFrame, vols: Any) -> float:
    prices = black_prices(rows, vols)
    return float(((prices >= rows["Bid"]) & (prices <= rows["Ask"])).mean())


def svi_vols(rows: pd.DataFrame) -> Any:
    """One expiry's raw SVI, by least squares in half spreads, with no constraint against arbitrage."""
    k, vols = np.log(rows["strike"] / rows["forward"]).to_numpy(), rows["implied_vol"].to_numpy()
    widths = np.maximum((rows["Ask"] - rows["Bid"]) / 2 / rows["vega"], 1e-4).to_numpy()
    root = np.sqrt(rows["years"].iloc[0])
    scale = vols[np.argmin(np.abs(k))] * root

    def curve(terms: Any) -> Any:
        a, b, rho, m, sigma = terms
        x = k / scale - m
        return scale / root * np.sqrt(np.maximum(a + b * (rho * x + np.hypot(x, sigma)), 1e-9))

    fits = [
        least_squares(lambda terms: (curve(terms) - vols) / widths, [0.2, 0.5, rho, 0.5, 1], method="lm", max_nfev=1200)
        for rho in (-0.7, 0)
    ]
    return pd.Series(curve(min(fits, key=lambda fit: fit.cost).x), rows.index)


def chain_smiles() -> list[Result]:
    if not CBOE.exists():
        print(f"chain_smiles: skipped, as there is no {CBOE}")
        return []
    quoted = out_of_the_money(market("options", CBOE))
    liquid = quoted[quoted["Open Interest"] >= LIQUID_OPEN_INTEREST]
    svi = pd.concat([svi_vols(rows) for _, rows in quoted.groupby("years")])
    smiles = run(SNUG, "market", "options", CBOE, "--json").json()["smiles"]
    sound = sum(smile["butterfly_free"] and smile["calendar_free"] for smile in smiles)

    lines = read_cboe()
    for row in lines[TOP_LINES::5]:
        row[CALL + BID] = row[CALL + ASK] = row[PUT + BID] = row[PUT + ASK] = ""
    refitted = market("options", write_cboe(lines)).loc[liquid.index]
    unseen = refitted[refitted["vol_source"] == "smile"]

    fitted = share_inside(liquid, liquid["smile_vol"])
    hidden = share_inside(liquid.loc[unseen.index], unseen["smile_vol"])
    print(
        f"chain_smiles: {sound} of {len(smiles)} are free of arbitrage; inside the spread for {fitted:.2%} of "
        f"{len(liquid)} liquid quotes (raw SVI: {share_inside(liquid, svi[liquid.index]):.1%}), and for "
        f"{share_inside(quoted, quoted['smile_vol']):.2%} of all {len(quoted)}; "
        f"{hidden:.2%} of {len(unseen)} hidden ones"
    )
    measured = f"{fitted:.1%} inside the spread; {hidden:.1%} of those hidden from the fit"
    return [Result("smiles on Cboe's liquid out-of-the-money quotes", measured, "90%", fitted >= 0.9)]
