"""Option chains with known answers, in each vendor's layout."""

import csv
import datetime
import io
import math
from pathlib import Path

SPOT, RATE, DIVIDEND, VOL = 5000, 0.04, 0.015, 0.2
# 16:00 in New York, in winter.
QUOTED = datetime.datetime(2025, 1, 10, 21, tzinfo=datetime.UTC)


def formula(kind, spot, strike, years, rate, vol, dividend=0.0):
    side, spread = 1 if kind == "call" else -1, vol * math.sqrt(years)
    asset, cash = spot * math.exp(-dividend * years), strike * math.exp(-rate * years)
    d1 = math.log(asset / cash) / spread + spread / 2
    return side * (asset * normal(side * d1) - cash * normal(side * (d1 - spread)))


def normal(d):
    return math.erfc(-d / math.sqrt(2)) / 2


def index_chain():
    """SPX settles at the open and SPXW at the close. In June, New York is an hour nearer to UTC."""
    contracts = []
    for root, expiry in [("SPX", "2025-01-17 14:30"), ("SPXW", "2025-01-17 21:00"), ("SPX", "2025-06-20 13:30")]:
        moment = datetime.datetime.fromisoformat(expiry + "Z")
        years = (moment - QUOTED) / datetime.timedelta(365)
        for strike in range(4850, 5175, 25):
            for kind in ("call", "put"):
                price = formula(kind, SPOT, strike, years, RATE, VOL, DIVIDEND)
                symbol = f"{root}{moment:%y%m%d}{kind[0].upper()}{strike * 1000:08}"
                terms = {"kind": kind, "strike": strike, "day": moment.date(), "years": years}
                contracts.append({"symbol": symbol, **terms, "bid": price - 0.25, "ask": price + 0.25})
    return contracts


def write(path, lines):
    Path(path).write_text("".join(line + "\n" for line in lines))
    return path


def write_yahoo(contracts):
    times = [QUOTED - datetime.timedelta(hours=7 * (i % 9)) for i in range(len(contracts))]
    rows = [
        f"{c['symbol']},{time},{c['strike']},1,{c['bid']},{c['ask']},0.00001,{c['kind']},{c['day']}"
        for c, time in zip(contracts, times, strict=True)
    ]
    names = "contractSymbol,lastTradeDate,strike,lastPrice,bid,ask,impliedVolatility,option_type,expiration"
    return write("yahoo.csv", [names, *rows])


def write_cboe(contracts):
    def half(c):
        return f"{c['symbol']},0,{c['bid']},{c['ask']},0.3,0.5,7"

    names = "Last Sale,Bid,Ask,IV,Delta,Open Interest"
    title = ["", f"S&P 500 INDEX,Last: {SPOT},Change:  -3.1", '"Date: January 10, 2025 at 4:00 PM EST",Bid: 1,Ask: 2']
    pairs = zip(contracts[::2], contracts[1::2], strict=True)
    rows = [f"{call['day']:%a %b %d %Y},{half(call)},{call['strike']:.2f},{half(put)}" for call, put in pairs]
    return write("cboe.csv", [*title, f"Expiration Date,Calls,{names},Strike,Puts,{names}", *rows])


def write_alpaca(contracts):
    rows = [f"{c['symbol']},{QUOTED:%FT%T}.000000000Z,{c['bid']},{c['ask']}" for c in contracts]
    return write("alpaca.csv", ["symbol,timestamp,bid_price,ask_price", *rows])


def market(snug, *words, **options):
    return list(csv.DictReader(io.StringIO(snug("market", *words, **options).stdout)))


def numbers(rows, name):
    return [float(row[name]) for row in rows]
