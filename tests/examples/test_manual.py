"""The README's commands work as typed, and the manual's links lead somewhere."""

import json
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def aimed(text, server):
    return text.replace("localhost:8000", server.url.removeprefix("http://"))


def test_the_readmes_curl_commands_train_and_predict(server):
    lines = "".join(blocks("README.md", "sh")).splitlines()
    model, answer = (
        json.loads(subprocess.check_output(aimed(line, server), shell=True, cwd=ROOT))
        for line in lines
        if line.startswith("curl")
    )
    truth = runpy.run_path(str(ROOT / "examples/make_furnace.py"))["temperature"](300, 5)
    assert model["status"] == "ready"
    # The width is mostly 10 to 15, but the last bits of a fit on this grid have made it 63.
    assert answer["lower"][0] < truth < answer["upper"][0] < answer["lower"][0] + 100
    assert model["metrics"]["r2"] > 0.95


def test_the_readmes_python_predicts_both_ways(server, capsys):
    exec(aimed(blocks("README.md", "python")[0], server), {})
    printed = [float(line.strip("[]")) for line in capsys.readouterr().out.splitlines()]
    assert printed == pytest.approx([np.sin(9 * 0.25)] * 2, abs=0.01)


def test_the_library_pages_example_runs(capsys):
    exec(blocks("docs/python.md", "python")[0], {})
    assert capsys.readouterr().out.endswith("[1]\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
