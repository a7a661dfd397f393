"""A frame whose copy would not fit in the budget goes to disk."""

import os

import numpy as np
import pandas as pd
import snug

ROWS = 40_000


def test_a_frame_trains_the_same_model_from_disk():
    """Each postcode and each long id recurs, though seldom within one block, and that decides their types."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.standard_normal((ROWS, 24)), columns=[f"x{i}" for i in range(24)])
    codes = np.arange(ROWS) % 15_000
    frame["postcode"] = (codes + 10_000).astype(str)
    frame["account"] = codes + (1 << 60)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(codes % 400, unit="D")
    frame["y"] = frame.x0 + codes % 7 > 3
    os.mkdir("spill")
    held = snug.train(frame, "y", n_estimators=3, threads=1)
    spilled = snug.train(frame, "y", n_estimators=3, threads=1, memory="25M", spill_dir="spill")
    assert ("disk_bytes" in held["plan"], "disk_bytes" in spilled["plan"]) == (False, True)
    types = {column["name"]: column["type"] for column in spilled["columns"]}
    assert [types[name] for name in ("postcode", "account", "day")] == ["category", "category", "date"]
    assert (spilled.path / "model.json").read_bytes() == (held.path / "model.json").read_bytes()
    assert os.listdir("spill") == []
