"""Saves QuantLib's values for the tests, so that they need no QuantLib. Run it from the project's root.

American prices are from its fixed-point engine at high precision, which agrees with itself to about 1e-8, and their
Greeks are differences of those prices.
"""

import csv
import random
from pathlib import Path

import QuantLib as ql

TODAY = ql.Date(2, 1, 2025)
TERMS = ["side", "spot", "strike", "years", "rate", "dividend", "vol"]


def make(american, side, spot, strike, days, rate, dividend, vol):
    def curve(level):
        return ql.YieldTermStructureHandle(ql.FlatForward(TODAY, level, ql.Actual365Fixed()))

    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), vol, ql.Actual365Fixed()))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(spot)), curve(dividend), curve(rate), surface)
    payoff = ql.PlainVanillaPayoff(ql.Option.Call if side > 0 else ql.Option.Put, strike)
    if american:
        option = ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + days))
        option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.highPrecisionScheme()))
    else:
        option = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + days))
        option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    return option


def european(*terms):
    option = make(False, *terms)
    return [option.NPV(), option.delta(), option.gamma(), option.vega(), option.theta(), option.rho()]


def american(*terms):
    def moved(position, by):
        return make(True, *(term + by if i == position else term for i, term in enumerate(terms))).NPV()

    def slope(position, by):
        return (moved(position, by) - moved(position, -by)) / (2 * by)

    price = moved(1, 0)
    gamma = (moved(1, 0.05) - 2 * price + moved(1, -0.05)) / 0.05**2
    return [price, slope(1, 0.05), gamma, slope(6, 1e-3), -365 * slope(3, 1), slope(4, 1e-4)]


def save(name, value, cases):
    with Path("tests/markets", name).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*TERMS, "price", "delta", "gamma", "vega", "theta", "rho"])
        writer.writerows([*case[:3], case[3] / 365, *case[4:], *value(*case)] for case in cases)


def cases(count, *ranges):
    draw = random.Random(count)
    return [
        (draw.choice([-1, 1]), *(round(draw.uniform(a, b), places) for a, b, places in ranges)) for _ in range(count)
    ]


ql.Settings.instance().evaluationDate = TODAY
rates = (-0.02, 0.12, 4), (0, 0.08, 4)
short = cases(60, (95, 105, 2), (95, 105, 1), (1, 10, None), *rates, (0.03, 0.5, 3))
index = cases(40, (4000, 7000, 2), (2000, 9000, 0), (1, 1800, None), *rates, (0.05, 0.9, 3))
save(
    "european.csv",
    european,
    cases(150, (20, 200, 2), (20, 200, 1), (1, 3650, None), *rates, (0.02, 2, 3)) + short + index,
)

grid = [(-1, spot, 40, days, 0.06, 0, vol) for spot in range(36, 46, 2) for vol in (0.2, 0.4) for days in (365, 730)]
rates = (0.005, 0.1, 4), (0, 0.08, 4)
# A lattice is at its worst just short of where a put is exercised, when the rate is high.
edge = [(-1, 32.2 + i / 10, 42.3, 608, 0.103, 0.003, 0.297) for i in range(-3, 7)]
save(
    "american.csv", american, grid + edge + cases(180, (32, 48, 2), (35, 45, 0), (7, 730, None), *rates, (0.1, 0.6, 3))
)
