"""`snug market arbitrage`, against scans that are written as plainly as they can be."""

import csv
import datetime
import itertools
import math
import random
import signal
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from chains import DIVIDEND, RATE, index_chain, market, numbers, write, write_cboe
from conftest import unsanitised

HEADER = "time,venue,bid,bid_size,ask,ask_size,symbol"


def best_pair(book, now, lifetime):
    """The best bid and offer as (price, size, venue), if they cross."""
    live = [q for q in book.values() if now - q[0] < lifetime and not (q[2] and q[3] and q[5] and q[2] > q[4] > 0)]
    bids = [(q[2], q[3], q[1]) for q in live if q[2] and q[3]]
    asks = [(q[4], q[5], q[1]) for q in live if q[4] and q[5]]
    if bids and asks:
        bid, ask = max(bids, key=lambda b: b[:2]), min(asks, key=lambda a: (a[0], -a[1]))
        return (bid, ask) if bid[0] > ask[0] else None
    return None


def reference_scan(path, seconds, fee):
    """Looks at every venue after every quote, and at each moment when one goes stale, in exact decimals."""
    with open(path, newline="") as file:
        rows = list(csv.reader(file))[1:]
    quotes = [(datetime.datetime.fromisoformat(r[0]), r[1], *map(Fraction, r[2:6]), r[6]) for r in rows]
    lifetime, events, last = datetime.timedelta(seconds=seconds), [], quotes[-1][0]
    for symbol in {q[6] for q in quotes}:
        own = [q for q in quotes if q[6] == symbol]
        moments = [(q[0], 1, q) for q in own] + [(q[0] + lifetime, 0, None) for q in own if q[0] + lifetime <= last]
        book, spell = {}, []
        for now, step, quote in [*sorted(moments, key=lambda moment: moment[:2]), (last, 2, None)]:
            book.update({quote[1]: quote} if quote else {})
            pair = best_pair(book, now, lifetime) if step < 2 else None
            if pair:
                spell.append((now, *pair))
            elif spell:
                _, bid, ask = max(spell, key=lambda seen: seen[1][0] - seen[2][0])
                size = min(bid[1], ask[1])
                amounts = map(float, (ask[0], bid[0], size, size * (bid[0] - ask[0] - 2 * Fraction(fee))))
                events.append((symbol, spell[0][0], now, ask[2], bid[2], *amounts, ["stale", "quote", "input"][step]))
                spell = []
    return sorted(events)


def snug_scan(snug, path, seconds, fee):
    events = []
    for row in market(snug, "arbitrage", path, "--stale-seconds", seconds, "--fee", fee):
        start, end = (datetime.datetime.fromisoformat(row[name]) for name in ("start", "end"))
        assert float(row["seconds"]) == (end - start).total_seconds()
        amounts = (float(row[name]) for name in ("ask", "bid", "size", "profit"))
        events.append((row["symbol"], start, end, row["buy_venue"], row["sell_venue"], *amounts, row["ended_by"]))
    return sorted(events)


@pytest.mark.parametrize("seed", range(3))
def test_random_quotes_give_the_reference_scans_events(snug, seed):
    draw, now, lines = random.Random(seed), datetime.datetime(2024, 2, 29, 23, 58), [HEADER]
    for _ in range(2500):
        now += datetime.timedelta(milliseconds=draw.choice([0, 1, 50, 250]))
        bid = draw.randint(1000, 1008)
        bid, ask = (price / 100 * (draw.random() > 0.05) for price in (bid, bid + draw.randint(-1, 7)))
        lines.append(
            f"{now},{draw.choice('ABCD')},{bid},{draw.randrange(9)},{ask},{draw.randrange(9)},{draw.choice('xyz')}"
        )
    found = snug_scan(snug, write("quotes.csv", lines), 0.5 + seed, "0.004")
    assert len(found) > 100
    assert found == reference_scan("quotes.csv", 0.5 + seed, "0.004")


@unsanitised
def test_real_quotes_give_the_reference_scans_events(snug, real_data):
    path = real_data / "quotes/quotes_2018-01-02_am.csv"
    found = snug_scan(snug, path, 5, "0.003")
    assert len(found) > 10
    assert found == reference_scan(path, 5, "0.003")


@pytest.mark.parametrize(
    ("names", "spell", "start"),
    [
        ("timestamp", lambda s: f"2024-03-01T14:30:0{s}.000000000Z", "2024-03-01 14:30:01.000000"),
        ("ts", lambda s: f"{(1709303400 + s) * 1000}", "2024-03-01 14:30:01.000000"),
        ("time", lambda s: f"9:30:0{s}", "09:30:01.000000"),
        ("DATE,TIME_M", lambda s: f"20240301,9:30:0{s}.25", "2024-03-01 09:30:01.250000"),
    ],
)
def test_times_are_read_in_any_spelling(snug, names, spell, start):
    quotes = [(0, "A,10,11"), (1, "B,12,13"), (3, "A,oops,11"), (0, "B,1,2"), (4, "B,0,13")]
    write("q.csv", [f"{names},Exchange,Bid Price,Offer", *(f"{spell(second)},{rest}" for second, rest in quotes)])
    for source in ("q.csv", "."):
        (event,) = market(snug, "arbitrage", source, "--multiplier", 100)
        assert (event["start"], event["seconds"], event["size"], event["profit"]) == (start, "3", "", "100")
        assert 'column "Bid Price": "oops"' in snug.last.stderr


def test_unusable_quotes_are_refused(snug):
    for lines, saying in [
        (["time,venue,bid", "1,A,2"], 'no column "ask"'),
        (["time,bid,ask", "1,2,3"], 'no column "venue"'),
        (["time,venue,bid,ask", "noon,A,2,3"], 'line 2, column "time": "noon"'),
        (["time,venue,bid,ask", "03/04/2024 09:30:00,A,2,3"], "--date-order"),
    ]:
        snug.refuses("market", "arbitrage", write("bad.csv", lines), "--out", "out.csv", saying=saying)


def test_a_live_pipe_gets_each_event_at_once_and_can_be_stopped(snug):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([snug.program, "market", "arbitrage", "-"], **pipes) as scan:
        print(HEADER, "0,A,10,1,11,1,x", sep="\n", file=scan.stdin, flush=True)
        assert scan.stdout.readline().startswith("symbol,start")
        print("1,B,12,5,13,1,x", "2,B,10,1,13,1,x", sep="\n", file=scan.stdin, flush=True)
        assert scan.stdout.readline() == "x,00:00:01.000000,00:00:02.000000,1,A,11,B,12,1,1,quote\n"
        scan.send_signal(signal.SIGINT)
        assert scan.wait(30) == 128 + signal.SIGINT


def test_quotes_far_larger_than_the_budget_stream_through(snug):
    text = HEADER + "\n" + "".join(f"{i},V{i % 7},10.0{i % 10},100,10.0{i % 10}5,100,x\n" for i in range(400_000))
    result = snug.json("market", "arbitrage", "-", "--memory", "7M", input=text)
    assert (result["quotes"], len(text) > 12 << 20) == (400_000, True)


def test_a_sound_chain_has_no_violations(snug):
    assert market(snug, "arbitrage", write_cboe(index_chain())) == []
    assert "found 0 violations in 78 contracts" in snug.last.stderr


def trades_by_brute_force(contracts):
    for sold in contracts:
        series = [c for c in contracts if c["years"] == sold["years"]]
        own, side = (
            [c for c in series if c["kind"] == sold["kind"] and c is not sold],
            1 if sold["kind"] == "call" else -1,
        )
        discount, strike = math.exp(-RATE * sold["years"]), sold["strike"]
        forward = 5000 * math.exp(-DIVIDEND * sold["years"]) - strike * discount
        wings = [(a, b) for a, b in itertools.combinations(own, 2) if a["strike"] < strike < b["strike"]]
        costs = {
            "parity": [c["ask"] + side * forward for c in series if c["strike"] == strike and c is not sold],
            "vertical": [c["ask"] + max(0, side * (c["strike"] - strike)) * discount for c in own],
            "butterfly": [
                a["ask"] + (b["ask"] - a["ask"]) * (strike - a["strike"]) / (b["strike"] - a["strike"])
                for a, b in wings
            ],
        }
        for kind, each in costs.items():
            yield (kind, sold["symbol"]), (sold["bid"] - min(each, default=math.inf)) * 100


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_chains_violations_are_those_of_a_brute_force_search(snug, seed):
    contracts, draw = index_chain(), random.Random(seed)
    for contract in contracts:
        factor = draw.uniform(0.9, 1.1)
        contract.update(bid=contract["bid"] * factor, ask=contract["ask"] * factor)
    rows = market(snug, "arbitrage", write_cboe(contracts), "--rate", RATE, "--dividend", DIVIDEND, "--fee", 20)
    wanted = {key: profit - 40 for key, profit in trades_by_brute_force(contracts) if profit > 40}
    assert {kind for kind, _ in wanted} == {"parity", "vertical", "butterfly"}
    assert {(row["kind"], row["sell"]): float(row["profit"]) for row in rows} == pytest.approx(wanted, abs=1e-6)
    assert numbers(rows, "profit") == sorted(numbers(rows, "profit"), reverse=True)


def test_american_parity_is_a_band_and_bad_quotes_are_not_traded(snug):
    rows = ["call,100,10,10.1", "put,100,8,8.1", "call,110,12,11", "call,120,0,0"]
    Path("c.csv").write_text("type,strike,bid,ask,years\n" + "".join(f"{row},1\n" for row in rows))
    words = ["arbitrage", "c.csv", "--spot", 100, "--rate", 0.05]
    assert [(row["kind"], row["sell"]) for row in market(snug, *words)] == [("parity", "1y 100 put")]
    assert market(snug, *words, "--style", "american") == []
