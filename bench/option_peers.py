"""Options as they are usually done from Python: vectorised NumPy and SciPy, and QuantLib."""

from typing import Any

import numpy as np
import QuantLib as ql
from scipy.special import ndtr

Array = Any
ROOT_TWO_PI = np.sqrt(2 * np.pi)
TODAY = ql.Date(2, 1, 2025)


def numpy_prices(
    side: Array, spot: Array, strike: Array, years: Array, rate: Array, dividend: Array, vol: Array
) -> Array:
    """The price and five Greeks, with every shared term computed once."""
    root, carry = np.sqrt(years), np.exp(-dividend * years)
    spread, asset, cash = vol * root, spot * carry, strike * np.exp(-rate * years)
    d1 = np.log(asset / cash) / spread + spread / 2
    share = side * ndtr(side * d1)
    held, owed = asset * share, cash * side * ndtr(side * (d1 - spread))
    weight = asset * np.exp(-0.5 * d1 * d1) / ROOT_TWO_PI
    theta = dividend * held - rate * owed - weight * vol / (2 * root)
    return held - owed, carry * share, weight / (spot * spot * spread), weight * root, theta, years * owed


def numpy_vols(
    side: Array, spot: Array, strike: Array, years: Array, rate: Array, dividend: Array, price: Array
) -> Array:
    """Newton's method from the inflection point, where it cannot overshoot, on only the rows that are left."""
    asset, cash = spot * np.exp(-dividend * years), strike * np.exp(-rate * years)
    moneyness = np.log(asset / cash)
    spreads = np.maximum(np.sqrt(2 * np.abs(moneyness)), 1e-4)
    rows, spread = np.arange(len(side)), spreads.copy()
    for _ in range(100):
        d1 = moneyness / spread + spread / 2
        miss = side * (asset * ndtr(side * d1) - cash * ndtr(side * (d1 - spread))) - price
        step = miss * ROOT_TWO_PI / (asset * np.exp(-0.5 * d1 * d1) + 1e-300)
        spread = spread - step
        spreads[rows] = spread
        left = (np.abs(step) > 1e-9) & (np.abs(miss) > 1e-13 * asset)
        if not left.any():
            break
        if left.mean() < 0.8:
            rows, spread, side, asset, cash, moneyness, price = (
                each[left] for each in (rows, spread, side, asset, cash, moneyness, price)
            )
    return spreads / np.sqrt(years)


def quantlib_american(
    side: float, spot: float, strike: float, years: float, rate: float, dividend: float, vol: float
) -> Any:
    """An option and its process."""
    ql.Settings.instance().evaluationDate = TODAY
    days = ql.Actual365Fixed()
    curves = [ql.YieldTermStructureHandle(ql.FlatForward(TODAY, level, days)) for level in (dividend, rate)]
    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), vol, days))
    payoff = ql.PlainVanillaPayoff(ql.Option.Call if side > 0 else ql.Option.Put, strike)
    option = ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + round(years * 365)))
    return option, ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(spot)), *curves, surface)


def quantlib_fixed_point(options: list[Any], scheme: str) -> list[Any]:
    """Gives each option a fresh engine with that scheme, so that no price is remembered."""
    rule = getattr(ql.QdFpAmericanEngine, scheme)()
    for option, process in options:
        option.setPricingEngine(ql.QdFpAmericanEngine(process, rule))
    return [option for option, _ in options]


def quantlib_prices(options: list[Any]) -> Array:
    return np.array([option.NPV() for option in options])
