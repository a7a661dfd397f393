"""The commands in the README and the manual run on the sample data, and print what the pages show."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MAKE_DATA = [sys.executable, ROOT / "examples" / "make_sample_data.py"]
# These build or install snug, set up the tutorial's folder, start other systems, time the machine, or need a GPU or
# a download.
NOT_RUN = re.compile(
    r"(sudo|make|cc|export|cp|cd|docker|mpirun|snug check|python3 examples/make_sample_data|gpu-bundle)\b"
    r"|.*--device cuda|.*timm/resnet"
)
OF_THE_MACHINE = re.compile(r"(plan|took)? +(device|threads|memory|budget|\d)")


def blocks(page):
    """Each block of code as (language, text). An indented block is shell."""
    found = re.finditer(
        r"^```(\w*)\n(.*?)^```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", page.read_text(), re.MULTILINE | re.DOTALL
    )
    return [("sh", each[3]) if each[3] else (each[1], each[2]) for each in found]


def commands(text):
    lines = [line.strip() for line in text.replace("\\\n", " ").splitlines()]
    lines = ["snug demo" if line.startswith("make demo") else line for line in lines]
    return [line for line in lines if line and not NOT_RUN.match(line)]


def runnable(page):
    return [command for language, text in blocks(page) if language == "sh" for command in commands(text)]


def run(command):
    environment = {**os.environ, "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", command], capture_output=True, text=True, env=environment, check=False, timeout=120
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout.splitlines()


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
@pytest.mark.usefixtures("snug")
def test_each_command_runs_and_prints_what_is_shown(page):
    """A `text` block is an excerpt of what the commands before it print. A `csv` block is a table's first lines."""
    subprocess.run(MAKE_DATA, check=True)
    shutil.copytree(ROOT / "examples", "examples")
    printed = []
    for language, text in blocks(page):
        if language == "sh":
            printed = [line for command in commands(text) for line in run(command)]
        elif language == "text":
            steady = [line for line in text.splitlines() if not OF_THE_MACHINE.match(line)]
            assert steady
            assert [line for line in steady if line not in printed] == [], "\n".join(printed)
        elif language == "csv":
            assert any(table.read_text().startswith(text) for table in Path().glob("*.csv"))


def test_the_manual_has_an_example_of_each_job():
    shown = {command.split()[1] for page in PAGES for command in runnable(page) if command.startswith("snug ")}
    assert {"train", "plan", "predict", "backtest", "tune", "compare", "market", "detect", "demo"} <= shown


def test_the_sample_data_replaces_no_file(tmp_path):
    (tmp_path / "games.csv").write_text("mine")
    done = subprocess.run([*MAKE_DATA, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "games.csv already exists" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("games.csv", "mine")]


def test_the_readme_links_to_every_page():
    assert {page.name for page in PAGES[1:]} == set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))


def test_each_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, anchor)


def test_each_file_and_function_that_the_manual_names_exists():
    code = [path for folder in ("src", "include") for path in (ROOT / folder).rglob("*.[ch]")]
    functions = {name for path in code for name in re.findall(r"(\w+)\(", path.read_text())}
    for page in PAGES:
        for path in re.findall(r"`((?:src|cli|include|tests|examples|scripts)/[\w./-]+)`", page.read_text()):
            assert (ROOT / path).exists(), (page.name, path)
    for page in ("architecture.md", "library.md"):
        assert set(re.findall(r"`(\w+)\(\)`", (ROOT / "docs" / page).read_text())) <= functions
