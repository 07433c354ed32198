"""Run the `python` and `console` blocks of each page, in order, in one folder."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LATEST_RELEASE = "16086c9"
BLOCK = re.compile(r"^```(\w*)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
HAS_CODE = "^```(python|console)"
PAGES = [
    page
    for page in (*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md")))
    if re.search(HAS_CODE, page.read_text(), re.MULTILINE)
]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


def test_the_map_of_the_code_names_only_what_exists():
    text, package = (ROOT / "docs/code.md").read_text(), ROOT / "src/banditfw"
    files = [file for top in (package, ROOT / "tests") for file in top.rglob("*.py*")]
    files += [*(ROOT / "benchmarks").glob("*.py")]
    source = "".join(file.read_text() for file in package.rglob("*.py"))
    for name in re.findall(r"`([\w/]+\.pyi?)`", text):
        assert any(file.match(name) for file in files), name
    for name in re.findall(r"`@?([A-Z][a-z]\w+|_?[a-z]+_\w+|_[a-z]+)`", text):
        assert re.search(rf"\b{name}\b", source), name


def words(line):
    """A sheet's last column differs from study to study, and the release's sheets had none."""
    return re.sub(r",(study|[\w-]+#[a-z]{8})$", "", line).split()


def run_blocks(text, cli):
    namespace = {"__name__": "example"}
    for language, title, code in BLOCK.findall(text):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(compile(code, "the page", "exec"), namespace)
        elif language == "console":
            for command, shown in re.findall(r"^\$ banditfw (.*)\n((?:[^$].*\n)*)", code, re.M):
                status, out, complaint = cli(*shlex.split(command))
                assert status == 0, complaint
                for line in shown.splitlines():
                    assert words(line) in map(words, (out + complaint).splitlines())


# A page shows what its own seeds give.
@pytest.mark.fixed_seeds
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_a_page_runs(page, cli):
    if page.stem == "torch":
        pytest.importorskip("torch")
    run_blocks(page.read_text(), cli)


@pytest.mark.fixed_seeds
@pytest.mark.parametrize(
    "page", git("grep", "-lE", HAS_CODE, LATEST_RELEASE, "--", "README.md", "docs").split()
)
def test_the_manual_of_the_latest_release_still_runs(page, cli):
    """The first promise. A clone without the release's commit has no pages to run."""
    run_blocks(git("show", page), cli)
