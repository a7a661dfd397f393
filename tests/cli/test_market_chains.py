"""Chains as vendors give them: their layouts, times, forwards and bad quotes."""

import datetime
import math
import random
from pathlib import Path

import pytest
from chains import DIVIDEND, RATE, SPOT, VOL, formula, index_chain, market, numbers, write, write_cboe, write_yahoo

STRIKES = (90, 95, 100, 105, 110)
TERMS = ["--spot", 100, "--rate", 0.04]
DATED = [*TERMS, "--as-of", "2024-03-04"]


def quote(kind, strike):
    """A bid and an ask at a volatility of 0.25, 30 days before expiry."""
    price = formula(kind, 100, strike, 30 / 365, 0.04, 0.25)
    return f"{price - 0.02:.4f},{price + 0.02:.4f}"


def each_contract(spell):
    return [spell(kind, strike) for strike in STRIKES for kind in ("call", "put")]


def each_strike(spell):
    return [spell(strike, quote("call", strike), quote("put", strike)) for strike in STRIKES]


LAYOUTS = {
    "no_expiry": (
        [
            "Strike,Last,Bid,Ask,IV,Type,Time",
            *each_contract(lambda t, k: f"{k},unch,{quote(t, k)},25.00%,{t},03/04/24"),
        ],
        [*TERMS, "--expiry", "2024-04-03"],
    ),
    "nse": (
        [
            "CALLS,,PUTS",
            ",OI,IV,LTP,BID,ASK,STRIKE,BID,ASK,LTP,IV,OI,",
            *each_strike(lambda k, call, put: f',"1,07,450",25.00,-,{call},{k},{put},-,25.00,"57,070",'),
        ],
        [*DATED, "--expiry", "03-Apr-2024"],
    ),
    "optionsdx": (
        [
            "[QUOTE_DATE], [UNDERLYING_LAST], [DTE], [C_SIZE], [C_BID], [C_ASK], [STRIKE], [P_BID], [P_ASK], [P_SIZE]",
            *each_strike(lambda k, call, put: f"2024-03-04, 100.00, 30.0, 5 x 9, {call}, {k}, {put}, 3 x 4"),
        ],
        [],
    ),
    "suffixes": (["days,strike,bid_call,ask_call,bid_put,ask_put", *each_strike("30,{},{},{}".format)], TERMS),
    "serial": (["type,strike,expiry,bid,ask", *each_contract(lambda t, k: f"{t},{k},45385,{quote(t, k)}")], DATED),
    "unix": (
        [
            "type,strike,expiry,timestamp,bid,ask",
            *each_contract(lambda t, k: f"{t},{k},1712102400,1709586000000,{quote(t, k)}"),
        ],
        TERMS,
    ),
    "volume": (
        ["symbol,Bid,Ask,Vol", *each_contract(lambda t, k: f".ABC240403{t[0].upper()}{k},{quote(t, k)},{k + 7}")],
        [*DATED, "--style", "european"],
    ),
    "unused_dates": (
        [
            "type,strike,days,expiry,date,bid,ask",
            *each_contract(lambda t, k: f"{t},{k},30,04/03/24,03/04/24,{quote(t, k)}"),
        ],
        TERMS,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_back_its_volatility(snug, layout):
    lines, flags = LAYOUTS[layout]
    for query in ([], ["--query", "SELECT * FROM data"]):
        rows = market(snug, "options", write("chain.csv", lines), *flags, *query)
        assert [row["type"] for row in rows] == ["call", "put"] * len(STRIKES)
        assert numbers(rows, "implied_vol") == pytest.approx([0.25] * len(rows), abs=5e-4)
        assert numbers(rows, "model_price") == pytest.approx(numbers(rows, "price"))
        assert "warning" not in snug.last.stderr
        assert "is not a" not in snug.last.stderr


def test_expiry_is_asked_for_and_never_replaces_a_contracts_own(snug):
    snug.refuses("market", "options", write("a.csv", LAYOUTS["no_expiry"][0]), *TERMS, saying="--expiry DATE")
    snug.refuses("market", "options", "a.csv", *TERMS, "--expiry", "soon", saying="--expiry must be a date")
    rows = market(snug, "options", write("b.csv", LAYOUTS["serial"][0]), *DATED, "--expiry", "2025-01-17")
    assert float(rows[0]["years"]) * 365 == pytest.approx(30, abs=0.05)
    assert "--expiry is not used" in snug.last.stderr


def test_odd_roots_are_read_and_adjusted_ones_are_left_out_of_scans(snug):
    tail = "240403P00095000"
    symbols = [f"ABC{tail}", f"BRK.B {tail}", f"ABC   {tail}", f"O:ABC{tail}", ".ABC240403P95", "-ABC240403P95.0"]
    write("c.csv", ["contractSymbol,bid,ask", *(f"{symbol},0.85,0.9" for symbol in symbols), f"ABC1{tail},40,41"])
    rows = market(snug, "options", "c.csv", *DATED, "--steps", 16)
    assert {(row["type"], row["strike"], row["status"]) for row in rows} == {("put", "95", "ok")}
    assert [row["quote_flag"] for row in rows] == [""] * 6 + ["adjusted"]
    assert [row["contract"] for row in market(snug, "wheel", "c.csv", *DATED, "--cash", 1e4, "--steps", 16)] == symbols
    assert "left out 1 adjusted" in snug.last.stderr
    assert snug.json("market", "arbitrage", "c.csv", *DATED)["left_out"] == {"adjusted": 1, "crossed": 0, "stale": 0}


def test_premiums_in_coin_are_turned_into_money(snug):
    def line(kind, strike):
        price = formula(kind, 100, strike, 0.08, 0, 0.5) / 100
        return f"BTC-29MAR24-{strike * 600}-{kind[0].upper()},60000,0.08,{price - 5e-4},{price + 5e-4}"

    names = "instrument_name,underlying_price,time_to_maturity,bid_price,ask_price"
    rows = market(snug, "options", write("coin.csv", [names, *each_contract(line)]), "--rate", 0)
    assert numbers(rows, "implied_vol") == pytest.approx([0.5] * 10, abs=1e-6)
    assert "warning: the premiums make sense only in units of the underlying" in snug.last.stderr


def test_nothing_decays_at_expiry_and_no_volatility_is_made_up(snug):
    lines = [
        "put,american,90,100,0,0.05,0.2,",
        "put,american,90,100,0.0001,0.05,0.2,",
        "call,european,100,25,0.25,0,,75",
    ]
    rows = market(snug, "options", write("c.csv", ["type,style,spot,strike,years,rate,vol,price", *lines]))
    assert numbers(rows, "theta") == [0, 0, 0]
    assert [(row["vol"], row["model_price"]) for row in rows] == [("0.2", "10"), ("0.2", "10"), ("", "75")]


@pytest.mark.parametrize(
    ("downloaded", "valued"),
    [
        ("January 11 2025, 8:09 PM EST", "2025-01-10 16:00"),
        ("January 13 2025, 7:00 AM EST", "2025-01-10 16:00"),
        ("January 13 2025, 11:20 AM EST", "2025-01-13 11:20"),
        ("January 13 2025, 10:00 PM EST", "2025-01-13 16:00"),
        ("January 20 2025, 1:00 PM EST", "2025-01-17 16:00"),
        ("April 20 2025, 1:00 PM EDT", "2025-04-17 16:00"),
        ("July 5 2021, 1:00 PM EDT", "2021-07-02 16:00"),
        ("December 31 2021, 1:00 PM EST", "2021-12-31 13:00"),
    ],
)
def test_a_download_outside_trading_hours_is_valued_at_the_last_close(snug, downloaded, valued):
    path = Path(write_cboe(index_chain()))
    path.write_text(path.read_text().replace("January 10, 2025 at 4:00 PM EST", downloaded))
    market(snug, "arbitrage", path, "--rate", RATE)
    assert f"as of: {valued} New York" in snug.last.stderr


@pytest.mark.parametrize("writer", [write_yahoo, write_cboe])
def test_a_query_keeps_the_zone_and_the_title(snug, writer):
    path = writer(index_chain())
    plain, queried = (market(snug, "options", path, *more) for more in ([], ["--query", "SELECT * FROM data"]))
    for name in ("spot", "years", "implied_vol"):
        assert numbers(queried, name) == pytest.approx(numbers(plain, name), abs=1e-9)


@pytest.mark.parametrize("bad", ["put,100,30,1,2,3,4", 'put,"100,30,1,2', "put,100", "put,ninety,30,1,2"])
def test_a_bad_row_spoils_only_itself_under_a_query_and_among_files(snug, bad):
    names, good = "type,strike,days,bid,ask", each_contract(lambda t, k: f"{t},{k},30,{quote(t, k)}")
    write("a.csv", [names, *good[:3], bad, *good[3:6]])
    write("b.csv", [names, *good[6:]])
    for more in ([], ["--query", "SELECT * FROM data"]):
        rows = market(snug, "options", "a.csv", "b.csv", *TERMS, *more)
        assert [row["status"] == "ok" for row in rows] == [i != 3 for i in range(11)]
        assert "line 5" in snug.last.stderr
    assert len(market(snug, "options", "a.csv", *TERMS, "--query", "SELECT * FROM data WHERE strike < 100")) == 4


@pytest.mark.parametrize("rate", [RATE, 0.01])
def test_forwards_match_parity_whatever_rate_is_given(snug, rate):
    path = write_cboe(index_chain())
    for row in market(snug, "options", path, "--rate", rate):
        years = float(row["years"])
        forward = SPOT * math.exp((rate - float(row["dividend"])) * years)
        assert forward == pytest.approx(SPOT * math.exp((RATE - DIVIDEND) * years), rel=1e-9 if rate == RATE else 2e-4)
    assert ("parity implies a rate of 0.0400" in snug.last.stderr) == (rate != RATE)
    assert market(snug, "arbitrage", path, "--rate", rate) == []


@pytest.mark.parametrize("flags", [[], ["--rate", RATE]])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_violation_is_found_and_blames_no_other_contract(snug, flags, seed):
    contracts = index_chain()
    planted = random.Random(seed).choice(contracts)
    planted.update(bid=planted["bid"] + 3, ask=planted["ask"] + 3)
    rows = market(snug, "arbitrage", write_cboe(contracts), *flags)
    assert {row["sell"] for row in rows} == {planted["symbol"]}
    assert [float(row["edge"]) for row in rows if row["kind"] == "parity"] == [pytest.approx(2.5, abs=1e-6)]


def test_an_expiry_without_pairs_takes_its_forward_from_its_neighbours(snug):
    def line(days, kind, strike):
        return f"{kind},{strike},{days},{formula(kind, 100, strike, days / 365, 0.04, 0.25, 0.03)}"

    lines = [line(d, t, k) for d in (30, 60, 90) for t in ("call", "put") for k in STRIKES if (d, t) != (60, "put")]
    rows = market(snug, "options", write("c.csv", ["type,strike,days,price", *lines]), *TERMS)
    assert numbers(rows, "dividend") == pytest.approx([0.03] * 25)


def test_unrelated_prices_imply_no_dividend(snug):
    draw = random.Random(0)
    vols = [draw.uniform(0.1, 0.6) for _ in range(10)]
    terms = each_contract(lambda kind, strike: (kind, strike))
    lines = [f"{t},{k},1,{formula(t, 100, k, 1, 0.04, vol)}" for (t, k), vol in zip(terms, vols, strict=True)]
    rows = market(snug, "options", write("c.csv", ["type,strike,years,price", *lines]), *TERMS)
    assert numbers(rows, "implied_vol") == pytest.approx(vols)


def test_american_pairs_give_the_yield_without_their_early_exercise_premiums(snug):
    terms, flags = each_contract("{},{},1".format), [*TERMS, "--style", "american", "--steps", 128]
    write("vols.csv", ["type,strike,years,vol", *(f"{row},0.25" for row in terms)])
    prices = numbers(market(snug, "options", "vols.csv", *flags, "--dividend", 0.02), "model_price")
    write("c.csv", ["type,strike,years,price", *(f"{row},{price}" for row, price in zip(terms, prices, strict=True))])
    rows = market(snug, "options", "c.csv", *flags)
    assert numbers(rows, "dividend") == pytest.approx([0.02] * 10, abs=1e-4)
    assert numbers(rows, "implied_vol") == pytest.approx([0.25] * 10, abs=2e-4)


def test_a_spot_from_another_moment_is_flagged_and_moves_no_volatility(snug):
    path = write_cboe(index_chain())
    assert snug.json("market", "options", path)["warnings"] == []
    (warning,) = snug.json("market", "options", path, "--spot", SPOT + 20)["warnings"]
    assert "for SPX 2025-01-17 is implausible" in warning
    assert "imply a spot of 4998.6" in warning
    assert numbers(market(snug, "options", path, "--spot", SPOT + 20), "implied_vol") == pytest.approx([VOL] * 78)


def test_stale_and_crossed_quotes_are_left_out_and_counted(snug):
    def line(kind, strike):
        traded = datetime.date(2024, 3, 4) - datetime.timedelta(days=6 if (kind, strike) == ("put", 95) else 5)
        prices = {("put", 95): "4,4.1", ("call", 105): "9,1"}.get((kind, strike), quote(kind, strike))
        return f"{kind},{strike},2024-04-03,{traded},{prices}"

    write("c.csv", ["type,strike,expiry,lastTradeDate,bid,ask", *each_contract(line)])
    result = snug.json("market", "arbitrage", "c.csv", *DATED)
    assert (sum(result["violations"].values()), result["left_out"]) == (0, {"adjusted": 0, "crossed": 1, "stale": 1})
    assert {row["sell"] for row in market(snug, "arbitrage", "c.csv", *DATED, "--max-quote-age", 7)} == {
        "2024-04-03 95 put"
    }
    counts = snug.json("market", "wheel", "c.csv", *DATED, "--cash", 1e4, "--shares", 100)["counts"]
    assert (counts["ranked"], counts["stale"], counts["crossed"]) == (4, 1, 1)
    assert [row["quote_flag"] for row in market(snug, "options", "c.csv", *DATED) if row["quote_flag"]] == [
        "stale",
        "crossed",
    ]
    market(snug, "arbitrage", write_cboe(index_chain()), "--max-quote-age", 1)
    assert "--max-quote-age is not used" in snug.last.stderr


def test_the_wheel_takes_a_limit_on_delta(snug):
    words = ["wheel", write("c.csv", LAYOUTS["serial"][0]), *DATED, "--cash", 1e4, "--shares", 100]
    assert numbers(market(snug, *words), "strike")[:2] == [100, 100]
    assert "--max-delta 0.3" in snug.last.stderr
    picks = market(snug, *words, "--max-delta", 0.25)
    assert [(pick["rank"], pick["strike"]) for pick in picks] == [("1", "95"), ("2", "110"), ("3", "90")]
    assert "3 with too large a delta" in snug.last.stderr


def test_real_chains_have_few_violations_and_a_weekend_does_not_count(snug, real_data):
    cboe, yahoo = real_data / "options-cboe/spx_quotedata.csv", real_data / "options-yahoo/SPX_all.csv"
    for words in ([cboe], [cboe, "--rate", 0.011], [yahoo]):
        result = snug.json("market", "arbitrage", *words)
        assert sum(result["violations"].values()) < 10
    assert result["left_out"]["stale"] > 4000
    result = snug.json("market", "options", cboe, "--query", "SELECT * FROM data LIMIT 200")
    assert result["smiles"][0]["atm_vol"] == pytest.approx(0.147, abs=0.003)
    assert "implausible" in result["warnings"][0]


def test_parity_and_the_smile_allow_for_dividends_on_set_dates(snug):
    spot = 100 - 2 * math.exp(-0.04 * (10 - 6.5 / 24) / 365)

    def line(kind, strike):
        price = formula(kind, spot, strike, 30 / 365, 0.04, 0.25)
        return f"{kind},{strike},30,{price - 0.02},{price + 0.02}"

    write("c.csv", ["type,strike,days,bid,ask", *each_contract(line)])
    flags = [
        "--rate",
        0.04,
        "--as-of",
        "2024-01-08",
        "--dividend-file",
        write("d.csv", ["date,amount", "2024-01-18,2"]),
    ]
    rows = market(snug, "options", "c.csv", *flags)
    assert numbers(rows, "spot") == pytest.approx([100] * 10)
    assert numbers(rows, "smile_vol") == pytest.approx([0.25] * 10)
    assert market(snug, "arbitrage", "c.csv", *flags, "--spot", 100) == []
