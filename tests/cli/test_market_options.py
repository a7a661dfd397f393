"""`snug market options` and `snug market wheel`."""

import gzip
import math
import re
import sqlite3
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest
from chains import (
    DIVIDEND,
    RATE,
    SPOT,
    VOL,
    formula,
    index_chain,
    market,
    normal,
    numbers,
    write,
    write_alpaca,
    write_cboe,
    write_yahoo,
)
from conftest import BUILD, ROOT, unsanitised
from devices import POCL, cuda

RESULTS = ["model_price", "delta", "gamma", "vega", "theta", "rho", "implied_vol", "status"]
TERMS = "type,strike,spot,years,rate"


@pytest.fixture
def plain(snug):
    return write("plain.csv", [f"{TERMS},vol", "put,40,36,1,0.06,0.2", "call,40,42,0.5,0.06,0.3"])


def test_a_plain_table_gains_the_results_at_full_precision(snug, plain):
    rows = market(snug, "options", plain)
    assert list(rows[0]) == [*TERMS.split(","), "vol", *RESULTS]
    wanted = [formula("put", 36, 40, 1, 0.06, 0.2), formula("call", 42, 40, 0.5, 0.06, 0.3)]
    assert numbers(rows, "model_price") == pytest.approx(wanted, abs=1e-13)
    assert [(row["implied_vol"], row["status"]) for row in rows] == [("0.2", "ok"), ("0.3", "ok")]
    paying = market(snug, "options", plain, "--dividend", 0.03, "--spot", 50)[1]
    assert float(paying["model_price"]) == pytest.approx(formula("call", 50, 40, 0.5, 0.06, 0.3, 0.03), abs=1e-13)
    american = market(snug, "options", plain, "--style", "american")
    assert numbers(american, "model_price") == [pytest.approx(4.487, abs=1e-3), float(rows[1]["model_price"])]


def test_every_row_gets_a_status(snug):
    cases = {
        "call,50,100,1,0.05,51,": "below_bound",
        "call,50,100,1,0.05,101,": "above_bound",
        "call,50,100,1,0.05,53,": "ok",
        "call,90,100,0,0.05,,0.2": "undetermined",
        "call,90,100,1,0,,0": "undetermined",
        "call,90,100,1,0,10,": "undetermined",
        "call,90,100,1,0.05,,": "no_quote",
        "call,ninety,100,1,0.05,12,": "undetermined",
        "straddle,90,100,1,0.05,12,": "undetermined",
        "put,90,100,-1,0.05,12,": "undetermined",
        "put,90,100,1,0.05,1,200,": "ok",
        "put,90,100,1,0.05,1,200,50": "no_quote",
        'put,"90,100,1,0.05,12,': "no_quote",
        "P,$90.00,100,1,5%,2,": "ok",
    }
    rows = market(snug, "options", write("rows.csv", [f"{TERMS},price,vol", *cases]))
    assert [row["status"] for row in rows] == list(cases.values())
    assert numbers(rows[3:6], "model_price") == [10, 10, 10]
    assert [row["implied_vol"] != "" for row in rows] == [row["status"] == "ok" for row in rows]
    assert 'rows.csv line 9, column "strike": "ninety" is not a number' in snug.last.stderr
    assert "rows.csv line 13 has more cells" in snug.last.stderr


def test_odd_quotes_spoil_only_their_rows_and_odd_units_are_warned_of(snug):
    write("quotes.csv", [f"{TERMS},bid,ask", *(f"call,100,100,1,0.05,{quote}" for quote in ("0,1", "11,10", "10,11"))])
    rows = market(snug, "options", "quotes.csv")
    assert [(row["price"], row["status"]) for row in rows] == [("", "no_quote"), ("", "no_quote"), ("10.5", "ok")]
    assert float(rows[2]["model_price"]) == pytest.approx(10.5, abs=1e-10)
    assert "midpoint" in snug.last.stderr
    assert "units" not in snug.last.stderr
    assert len(market(snug, "options", "quotes.csv", "--rate", 5)) == 3
    assert "check the units: a rate of 5 means 500%" in snug.last.stderr


@pytest.mark.parametrize("writer", [write_yahoo, write_cboe, write_alpaca])
def test_a_vendors_chain_gives_back_its_volatility_with_no_flags(snug, writer):
    contracts = index_chain()
    rows = market(snug, "options", writer(contracts), "--report", "smile.html")
    assert [row["type"] for row in rows] == [contract["kind"] for contract in contracts]
    assert len({name.lower() for name in rows[0]}) == len(rows[0])
    assert numbers(rows, "years") == pytest.approx([contract["years"] for contract in contracts], abs=1e-12)
    assert numbers(rows, "implied_vol") == pytest.approx([VOL] * len(rows), abs=1e-8)
    assert numbers(rows, "rate") == pytest.approx([RATE] * len(rows), abs=1e-9)
    assert numbers(rows, "spot") == pytest.approx([SPOT] * len(rows), rel=1e-3)
    for stated in (
        "as of: 2025-01-10 16:00 New York",
        "SPXW is European",
        "09:30 for SPX",
        "rate: 0.0400, from put-call",
    ):
        assert stated in snug.last.stderr
    page = Path("smile.html").read_text()
    assert re.findall(r"SPXW? 2025-\d\d-\d\d", page) == ["SPX 2025-01-17", "SPXW 2025-01-17", "SPX 2025-06-20"]
    assert page.count("<circle") == len(rows) // 2


def test_puts_may_stand_on_the_left(snug):
    contracts = index_chain()
    swapped = [contracts[i ^ 1] for i in range(len(contracts))]
    text = Path(write_cboe(swapped)).read_text()
    Path("cboe.csv").write_text(re.sub("Calls(.*)Puts", r"Puts\1Calls", text))
    rows = market(snug, "options", "cboe.csv")
    assert [(row["symbol"], float(row["Bid"])) for row in rows] == [(c["symbol"], c["bid"]) for c in swapped]


def test_stale_quotes_do_not_move_what_parity_finds(snug):
    contracts = index_chain()
    for contract in contracts[::29]:
        contract.update(bid=contract["bid"] + 40, ask=contract["ask"] + 40)
    rows = market(snug, "options", write_cboe(contracts))
    assert numbers(rows, "dividend") == pytest.approx([DIVIDEND] * len(rows), abs=1e-8)


def test_a_shares_options_are_american_and_need_a_rate(snug):
    write("a.csv", ["symbol,bid,ask", "AAPL  260110P00040000,4.48667,4.48667", "AAPL260110C00040000,2,2.2"])
    snug.refuses("market", "options", "a.csv", saying=["not when it was quoted", "--as-of"])
    dated = ["options", "a.csv", "--as-of", "2025-01-10"]
    snug.refuses("market", *dated, saying=["--spot", "--rate"])
    snug.refuses("market", *dated, "--spot", 36, "--rate", 0.06, "--method", "mc", saying="cannot price American")
    put = market(snug, *dated, "--spot", 36, "--rate", 0.06)[0]
    assert (put["style"], put["years"], float(put["implied_vol"])) == ("american", "1", pytest.approx(0.2, abs=1e-4))


def test_any_source_gives_the_same_rows(snug):
    path = write_cboe(index_chain())
    wanted = market(snug, "options", path)
    Path("cboe.csv.gz").write_bytes(gzip.compress(Path(path).read_bytes()))
    Path("wide.csv").write_text(Path(path).read_text().replace("\n", "\r\n"), encoding="utf-16")
    for name in (path, "cboe.csv.gz", "wide.csv"):
        assert market(snug, "options", name) == wanted
        piped = subprocess.run(
            [snug.program, "market", "options", "-"], input=Path(name).read_bytes(), capture_output=True, check=True
        )
        assert piped.stdout.decode() == snug.last.stdout
    with sqlite3.connect("chain.db") as database:
        database.execute("CREATE TABLE chain AS SELECT 'put' type, 40 strike, 36 spot, 365 days, 0.06 rate, 0.2 vol")
    assert numbers(market(snug, "options", "chain.db"), "model_price") == [
        pytest.approx(formula("put", 36, 40, 1, 0.06, 0.2))
    ]


def test_bad_tables_and_flags_are_refused(snug, plain):
    def refuses(lines, saying):
        snug.refuses("market", "options", write("bad.csv", lines), "--out", "out.csv", saying=saying)

    refuses(["type,strke,spot,years,rate,vol", "put,40,36,1,0.06,0.2"], ['no column "strike"', '"strke"'])
    refuses([TERMS, "put,40,36,1,0.06"], 'no column "price"')
    refuses(["type,strike,expiry,vol", "put,40,03/04/2025,0.2"], "--date-order")
    refuses([f"{TERMS},vol"], "no rows")
    snug.refuses("market", "options", plain, "--out", plain, saying="would overwrite")
    snug.refuses("market", "options", plain, "--cash", 5, saying="does not take --cash")
    snug.refuses("market", "option", plain, saying="`snug market options`")
    snug.refuses("market", "options", plain, "--device", "cuda", status=3, saying="have a formula", env=cuda())
    assert "--method" in snug("market", "options", "--help").stdout


def test_monte_carlo_depends_on_the_seed_and_not_on_the_threads(snug, plain):
    exact = numbers(market(snug, "options", plain), "model_price")
    rows = market(snug, "options", plain, "--method", "mc", "--threads", 1)
    assert market(snug, "options", plain, "--method", "mc", "--threads", 3, "--isa", "portable") == rows
    assert market(snug, "options", plain, "--method", "mc", "--seed", 1) != rows
    for row, price in zip(rows, exact, strict=True):
        assert 0 < abs(float(row["model_price"]) - price) < 4 * float(row["std_error"]) < 0.05


@pytest.mark.parametrize("device", ["cuda", "opencl"])
@pytest.mark.parametrize("flags", [["--style=american", "--steps=64"], ["--method=mc", "--paths=40000"]])
def test_a_gpu_agrees_with_the_cpu_within_its_budget(snug, plain, device, flags):
    wanted = numbers(market(snug, "options", plain, *flags), "model_price")
    on_gpu, env = ["options", plain, *flags, "--device", device, "--memory", 400], cuda() if device == "cuda" else POCL
    assert numbers(market(snug, *on_gpu, env=env), "model_price") == pytest.approx(wanted, abs=5e-5)
    assert f"device: {device}:0, in single precision" in snug.last.stderr
    if device == "cuda":
        assert 0 < snug.json("market", *on_gpu, env=env)["plan"]["gpu_bytes"] <= 400


@unsanitised
def test_auto_takes_a_gpu_only_for_a_large_job_and_leaves_it_if_it_fails(snug, plain):
    words, env = ["market", "options", plain, "--method=mc", "--threads=1"], cuda(fail="cuLaunchKernel:1:1:719")
    snug.refuses(*words, "--device", "cuda", status=1, saying="cuLaunchKernel", env=env)
    assert snug.json(*words, env=env)["plan"]["device"] == "cpu"
    assert "too small to gain" in snug.last.stderr
    assert snug.json(*words, "--paths=4e8", env=env)["statuses"]["ok"] == 2
    assert "the job moves to the CPU" in snug.last.stderr


def test_a_large_price_is_not_taken_for_a_volatility_that_needs_the_lattice(snug):
    Path("dear.csv").write_text("type,spot,strike,years,rate,price\nput,500,500,1,0.05,30\n")
    plan = snug.json("market", "options", "dear.csv", "--style=american")["plan"]
    assert "need no GPU" in plan["reasons"][0]
    assert "device:" not in snug.last.stderr


def test_the_wheel_ranks_by_yield_at_the_bid(snug):
    rows = [
        "put,45,73,1.0,1.1,500",
        "put,48,146,3.0,3.2,500",
        "put,40,73,0.2,0.4,5",
        "put,55,73,6.0,6.2,500",
        "put,47,73,0,0.1,500",
        "call,55,73,0.8,0.9,500",
    ]
    chain = write("c.csv", ["type,strike,days,bid,ask,open_interest", *rows])
    words = ["wheel", chain, "--spot", 50, "--rate", 0.04]
    picks = market(snug, *words, "--cash", 9500, "--shares", 350, "--fee", 1)
    assert numbers(picks, "strike") == [48, 45, 55, 40]
    assert numbers(picks, "annual_yield") == pytest.approx([2.99 / 48 * 2.5, 0.99 / 9, 0.79 / 10, 0.19 / 8])
    assert numbers(picks, "contracts") == [1, 2, 3, 2]
    assert numbers(picks, "premium") == [299, 198, 237, 38]
    assert numbers(picks, "break_even") == [45.01, 44.01, 49.21, 39.81]
    vol = float(picks[1]["implied_vol"])
    assert formula("put", 50, 45, 0.2, 0.04, vol) == pytest.approx(1.05)
    d2 = (math.log(50 / 45) + (0.04 - vol**2 / 2) * 0.2) / (vol * math.sqrt(0.2))
    assert float(picks[1]["assignment_chance"]) == pytest.approx(normal(-d2))
    assert float(picks[1]["delta"]) == pytest.approx(-normal(-d2 - vol * math.sqrt(0.2)))
    for flags, strikes in [
        (["--cash", 4600], [45, 40]),
        (["--cash", 9500, "--max-days", 73], [45, 40]),
        (["--cash", 9500, "--min-days", 74], [48]),
        (["--cash", 9500, "--max-spread", 0.08], [48]),
        (["--cash", 9500, "--min-open-interest", 6], [48, 45]),
        (["--shares", 99], []),
    ]:
        assert numbers(market(snug, *words, *flags), "strike") == strikes
    assert "1 too large to cover" in snug.last.stderr
    snug.refuses("market", *words, saying=["--cash", "--shares"])


def test_the_examples_run(snug):
    printed = subprocess.run([BUILD / "option_arrays"], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("spot 36: price 4.487, delta -0.697, vega 10.9, volatility 0.20000000")
    pricer = [sys.executable, ROOT / "examples/mlp_pricer.py", "--snug", snug.program, "--rows=2000", "--epochs=8"]
    printed = subprocess.run(pricer, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"rmse ([\d.]+)", printed)[1]) < 1.5


def test_real_index_chains_agree_with_themselves_and_with_cboe(snug, real_data):
    def put_of(call):
        return call[:-9] + "P" + call[-8:]

    def near_the_money(rows):
        return [r for r in rows if r["status"] == "ok" and abs(float(r["strike"]) / float(r["spot"]) - 1) < 0.03]

    rows = market(snug, "options", real_data / "options-cboe/spx_quotedata.csv")
    assert (len(rows), rows[0]["spot"]) == (20514, "4500.5298")
    # Cboe's own figures for a call and its put are some points apart, on either side of the truth.
    near = {row["symbol"]: row for row in near_the_money(rows) if float(row["years"]) > 0.1}
    pairs = [(row, near[put_of(name)]) for name, row in near.items() if name[-9] == "C" and put_of(name) in near]
    assert median(abs(float(c["implied_vol"]) - (float(c["IV"]) + float(p["IV"])) / 2) for c, p in pairs) < 0.005
    rows = market(snug, "options", real_data / "options-yahoo/SPX_all.csv")
    assert len(rows) == 17107
    assert 6900 < float(rows[0]["spot"]) < 6980
    vols = {row["contractSymbol"]: float(row["implied_vol"]) for row in near_the_money(rows)}
    puts = {name: put_of(name) for name in vols if name[-9] == "C"}
    assert median(abs(vols[call] - vols[put]) for call, put in puts.items() if put in vols) < 0.001


def test_a_real_american_chain_can_be_wheeled(snug, real_data):
    chain = real_data / "options-aapl/options_data.csv"
    picks = market(
        snug, "wheel", chain, "--style=american", "--steps=128", "--cash=30000", "--min-days=20", "--max-days=60"
    )
    assert len(picks) > 20
    assert numbers(picks, "annual_yield") == sorted(numbers(picks, "annual_yield"), reverse=True)
    assert all(0 < float(pick["assignment_chance"]) < 0.55 and float(pick["delta"]) < 0 for pick in picks)
