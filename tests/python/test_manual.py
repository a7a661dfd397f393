"""The manual's Python runs."""

import re

from conftest import ROOT


def test_each_example_runs(frame, capsys):
    names = {"homes": frame.rename(columns={"y": "price"})}
    for page in ("README.md", "docs/python.md"):
        for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(example, names)
    printed = capsys.readouterr().out
    assert "loss=log_cosh optimizer=heavy_ball" in printed
    assert "failed" not in printed
    assert len(names["prices"]) == len(frame)
