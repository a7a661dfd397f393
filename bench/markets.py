"""Options through the library against NumPy, SciPy and QuantLib; and the arbitrage scan's speed and latency."""

import csv
import ctypes
import datetime
import random
import subprocess
import time
from collections.abc import Callable
from functools import partial
from statistics import median, quantiles
from typing import Any

import numpy as np

from bench.harness import SNUG, WORK, Result, run
from bench.option_peers import Array, numpy_prices, numpy_vols, quantlib_american, quantlib_fixed_point, quantlib_prices

TARGET = 5
QUOTE_HEADER = "time,symbol,venue,bid,bid_size,ask,ask_size\n"


def call_snug(function: str, arrays: list[Array], **settings: object) -> None:
    """A whole job, from making it to freeing it. The peers use one thread, and so does this unless told."""
    library = ctypes.CDLL(str(SNUG.with_name("libsnug.so")))
    library.snug_job_new.restype = ctypes.c_void_p
    job = ctypes.c_void_p(library.snug_job_new())
    for name, value in {"device": "cpu", "threads": 1, **settings}.items():
        library.snug_job_set(job, name.encode(), str(value).encode())
    pointers = [None if array is None else ctypes.c_void_p(array.ctypes.data) for array in arrays]
    status = getattr(library, function)(job, ctypes.c_size_t(len(arrays[0])), *pointers)
    library.snug_job_free(job)
    if status != 0:
        raise RuntimeError(f"{function} gave {status}")


def snug_prices(terms: list[Array], with_greeks: bool, **settings: object) -> Array:
    values = np.empty((6 if with_greeks else 1, len(terms[0])))
    call_snug("snug_option_prices", [*terms, values[0], values[1:] if with_greeks else None, None], **settings)
    return values


def snug_vols(terms: list[Array], **settings: object) -> Array:
    vols = np.empty(len(terms[0]))
    call_snug("snug_option_vols", [*terms, vols, np.empty(len(vols), np.uint8)], **settings)
    return vols


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(*works: Callable[[], Any]) -> list[float]:
    """Median seconds, taking turns."""
    rounds = [[timed(work)[0] for work in works] for _ in range(7)]
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


def draw_terms(count: int, *ranges: tuple[float, float]) -> list[Array]:
    draw = np.random.default_rng(0)
    return [draw.choice([-1.0, 1.0], count), *(draw.uniform(low, high, count) for low, high in ranges)]


def option_speed() -> list[Result]:
    terms = draw_terms(1_000_000, (80, 120), (70, 130), (0.05, 2), (0, 0.08), (0, 0.04), (0.1, 0.6))
    values = snug_prices(terms, True)
    quoted, clear = [*terms[:6], values[0]], values[3] > 1e-3
    errors = [np.abs(found - terms[6])[clear].max() for found in (snug_vols(quoted), numpy_vols(*quoted))]
    gap = np.abs(values - np.array(numpy_prices(*terms))).max()
    print(f"option_speed: values differ by {gap:.1e}; round trips are within {errors[0]:.1e}, NumPy's {errors[1]:.1e}")
    results = []
    for name, ours, theirs in [
        ("prices with Greeks", partial(snug_prices, terms, True), partial(numpy_prices, *terms)),
        ("implied volatilities", partial(snug_vols, quoted), partial(numpy_vols, *quoted)),
    ]:
        one, every, peer = race(ours, partial(ours, threads=-1), theirs)
        print(f"option_speed: {name}: {one * 1e3:.1f} ms, all threads {every * 1e3:.1f} ms, NumPy {peer * 1e3:.0f} ms")
        measured = f"{peer / every:.1f}x ({peer / one:.1f}x on one thread)"
        met = peer / every >= TARGET and gap < 1e-10 and errors[0] < 1e-8
        results.append(Result(f"a million {name} against NumPy and SciPy", measured, f"{TARGET}x", met))
    return results


def american_speed() -> list[Result]:
    """The whole command, with Greeks, against only the pricing calls of QuantLib's fixed-point engine."""
    terms = draw_terms(2000, (100, 100), (70, 130), (0.05, 2), (0.01, 0.08), (0, 0.05), (0.1, 0.6))
    terms[0], terms[3] = -np.abs(terms[0]), np.round(terms[3] * 365) / 365
    chain, valued = WORK / "puts.csv", WORK / "puts_valued.csv"
    rows = ["put," + ",".join(map(str, row)) for row in zip(*terms[1:], strict=True)]
    chain.write_text("\n".join(["type,spot,strike,years,rate,dividend,vol", *rows, ""]))
    options = [quantlib_american(*row) for row in zip(*terms, strict=True)]
    converged = quantlib_prices(quantlib_fixed_point(options, "highPrecisionScheme"))
    command = [SNUG, "market", "options", chain, "--style=american", "--threads=1", "--out", valued]
    ours = median(run(*command).seconds for _ in range(7))
    with valued.open() as file:
        error = np.abs([float(row["model_price"]) for row in csv.DictReader(file)] - converged).max()
    print(f"american_speed: snug: {ours * 1e3:.0f} ms, within {error:.1e}")
    theirs = {}
    for scheme in ("fastScheme", "accurateScheme"):
        runs = [timed(partial(quantlib_prices, quantlib_fixed_point(options, scheme))) for _ in range(7)]
        theirs[scheme] = median(seconds for seconds, _ in runs)
        miss = np.abs(runs[0][1] - converged).max()
        print(f"american_speed: QuantLib's {scheme}: {theirs[scheme] * 1e3:.0f} ms, within {miss:.1e}")
    ratio = theirs["accurateScheme"] / ours
    name = "2,000 American puts with Greeks, one thread, against QuantLib's accurate scheme's prices"
    return [Result(name, f"{ratio:.1f}x, within {error:.0e}", "2x, within 1e-4", ratio >= 2 and error < 1e-4)]


def write_quotes(count: int) -> str:
    """500 symbols on 12 venues, whose prices wander in cents and so sometimes cross."""
    path, draw, prices = WORK / "quotes.csv", random.Random(0), [10_000] * 500
    opening = datetime.datetime(2025, 1, 2, 9, 30)
    with path.open("w") as file:
        file.write(QUOTE_HEADER)
        for number in range(count):
            symbol, moment = draw.randrange(len(prices)), opening + datetime.timedelta(microseconds=number * 200)
            prices[symbol] += draw.choice((-1, 0, 0, 0, 0, 0, 0, 1))
            bid, ask = (prices[symbol] - draw.randint(1, 4)) / 100, (prices[symbol] + draw.randint(1, 4)) / 100
            sizes = draw.randint(1, 9) * 100, draw.randint(1, 9) * 100
            file.write(f"{moment:%F %T.%f},S{symbol},V{draw.randrange(12)},{bid},{sizes[0]},{ask},{sizes[1]}\n")
    return str(path)


def latencies(count: int) -> list[float]:
    """From writing the quote that ends a crossed market into one pipe, to reading its row from another."""
    command = [str(SNUG), "market", "arbitrage", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as scan:
        assert scan.stdin
        assert scan.stdout

        def exchange(text: str, into: Any = scan.stdin, out: Any = scan.stdout) -> None:
            into.write(text.encode())
            into.flush()
            out.readline()

        exchange(QUOTE_HEADER + "0,S,A,10,1,11,1\n")
        cycle = "{0},S,A,10,1,11,1\n{0},S,B,12,1,13,1\n{0},S,B,10,1,11,1\n"
        return [timed(partial(exchange, cycle.format(second)))[0] for second in range(count)]


def quote_speed() -> list[Result]:
    count = 2_000_000
    path = write_quotes(count)
    runs = [run(SNUG, "market", "arbitrage", path, "--out", WORK / "crossed.csv", "--json") for _ in range(5)]
    rate = count / median(each.seconds for each in runs)
    print(f"quote_speed: {runs[0].json()['events']} crossed markets in {count} quotes")
    marks = quantiles(latencies(5000), n=100)
    latency = f"{marks[49] * 1e6:.0f} us, and {marks[98] * 1e6:.0f} us at the 99th percentile"
    return [
        Result("arbitrage scan, from start to exit", f"{rate / 1e6:.1f} million quotes a second", "published", True),
        Result("arbitrage scan, median from quote to row through pipes", latency, "published", True),
    ]
