"""The README's commands run, and print what it shows."""

import re
import shlex
import shutil

from conftest import ROOT, make_games, make_rows, write_table

README = (ROOT / "README.md").read_text()


def test_each_command_runs(snug):
    shutil.copytree(ROOT / "tests/pytorch/photos", "photos")
    homes = [{"area": row["x"], "district": row["colour"], "price": row["y"]} for row in make_rows(60)]
    write_table("homes.csv", homes)
    write_table("photos.csv", [{**row, "photo": f"photos/{i % 6}.png"} for i, row in enumerate(homes[:12])])
    games = make_games(players=3, days=40)
    write_table("games.csv", [{"player": row["who"], "date": row["day"], "points": row["y"]} for row in games])
    write_table("chain.csv", [{"type": "call", "strike": 100, "spot": 100, "years": 1, "rate": 0.05, "price": 10}])
    commands = re.findall(r"^    build/snug (.*?)(?: +#.*)?$", README, re.MULTILINE)
    assert {"train", "predict", "backtest", "tune", "compare", "market"} <= {each.split()[0] for each in commands}
    for command in commands:
        assert snug(*shlex.split(command)).stdout


def test_the_demo_prints_what_is_shown(snug):
    """But for what depends on the machine."""
    printed = snug("demo").stdout.splitlines()
    shown = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1].splitlines()
    steady = [line for line in shown if not re.match(r"(plan|took)? +(device|threads|memory|budget|\d)", line)]
    assert len(steady) > 5
    assert set(steady) <= set(printed)


def test_each_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, anchor)
