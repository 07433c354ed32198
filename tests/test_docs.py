"""Run the `python` and `console` blocks of each page, in order, in one folder."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if re.search("^```(python|console)", page.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, cli):
    namespace = {"__name__": "example"}
    for language, title, code in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            for command, shown in re.findall(r"^\$ banditfw (.*)\n((?:[^$].*\n)*)", code, re.M):
                status, out, complaint = cli(*shlex.split(command))
                assert status == 0, complaint
                for line in shown.splitlines():
                    assert line.split() in [x.split() for x in (out + complaint).splitlines()]
