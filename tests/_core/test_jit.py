import ast
import copy
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from catalogue import FEEDBACK, build
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from resumable import MAKERS, drive

import banditfw as bfw
from banditfw._core.jit import marks, tiers
from banditfw._core.jit.marks import part
from banditfw._core.jit.tiers import compiler
from banditfw._core.vectors import dot


def test_two_parts_cannot_share_a_name():
    bfw.LpBall(1)
    with pytest.raises(TypeError, match="already has a part named LpOracle"):
        part(NamedTuple("LpOracle", [("p", float)]))


@pytest.fixture
def package(tmp_path):
    """A copy of the package with no cache, and a way to run code on it."""
    folder = tmp_path / "banditfw"
    shutil.copytree(Path(bfw.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))

    def run(code, patience=0):
        opening = (
            f"import sys, banditfw as b, banditfw._core.jit.tiers as t; t.PATIENCE = {patience};"
        )
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        environment.pop("NUMBA_CACHE_DIR", None)
        return subprocess.check_output(
            [sys.executable, "-c", opening + code], env=environment, text=True
        )

    return folder, run


def test_the_cache_follows_kernels_alone_and_survives_damage(package):
    (folder, run), vertex = package, "print(b.Box([1], [2]).lmo([1]))"
    assert run(vertex) == "[1.]\n"
    cached = {file: file.stat().st_mtime_ns for file in folder.rglob("*.nb?")}
    with (folder / "search/optimizer.py").open("a") as unrelated:
        unrelated.write("# edited\n")
    assert run(vertex) == "[1.]\n"
    assert {file: file.stat().st_mtime_ns for file in folder.rglob("*.nb?")} == cached != {}
    for file in cached:
        file.write_bytes(b"")
    assert run(vertex) == "[1.]\n"
    box = folder / "sets/box.py"
    box.write_text(box.read_text().replace("direction[i] < 0", "direction[i] > 0"))
    assert run(vertex) == "[2.]\n"


def test_a_cache_that_cannot_be_written_costs_only_time(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9));"
    assert package[1](limit + "print(b.Box([1], [2]).lmo([1]))") == "[1.]\n"


@pytest.mark.parametrize(
    "removal",
    [
        "del numba.core.cpu._options_mixin._nrt",
        "del numba.core.cgutils.for_range_slice",
        "sys.modules['numba'] = None",
    ],
)
def test_a_numba_that_lacks_a_private_name_gives_the_same_result(package, removal):
    code = "print(b.LpBall(19).lmo([k % 7 - 2.5 for k in range(19)]).tolist())"
    printed = package[1](f"import numba.core.cpu; {removal}; {code}")
    assert printed == f"{bfw.LpBall(19).lmo(np.arange(19) % 7 - 2.5).tolist()}\n"


def test_numba_is_named_only_in_two_files_and_never_patched():
    texts = {x.name: x.read_text() for x in Path(bfw.__file__).parent.rglob("*.py")}
    users = {name: text for name, text in texts.items() if re.search(r"(import|from) numba", text)}
    assert sorted(users) == ["compiler.py", "lanes.py"]
    # cgutils is what numba's guide to intrinsics uses.
    assert re.findall(r"numba\.core.*", "".join(users.values())) == ["numba.core import cgutils"]


@part
class Doubling(NamedTuple):
    factor: float

    def applied(self, x):
        return self.factor * x


@part
class Shifting(NamedTuple):
    applied: float  # the name of the other part's method

    def factor(self, x):  # and of its field
        return self.applied + x


def test_one_parts_field_may_have_the_name_of_anothers_method():
    def both(doubling, shifting):
        return doubling.applied(shifting.applied) + shifting.factor(doubling.factor)

    routine = tiers.Routine(both, eager=True)
    assert routine(Doubling(2.0), Shifting(5.0)) == 17
    assert routine.machine_code is not None


def test_a_short_run_never_loads_the_compiler(package):
    code = "b.simulate(b.AdaptiveFrankWolfe(b.Simplex(3)), b.LinearLosses([[1, 2, 3]] * 9)).regret;"
    assert package[1](code + "print('numba' in sys.modules)", patience=9) == "False\n"


def test_kernels_read_constants_only_from_files_that_key_the_cache():
    sources = {file: text.decode() for file, text in compiler().kernel_sources().items()}
    root = Path(bfw.__file__).parents[1]
    for text in sources.values():
        tree = ast.parse(text)
        nodes = map(ast.unparse, tree.body)
        marked = "".join(x for x in nodes if re.match("@(part|compiled|shared|summed|element)", x))
        assert not re.search(r"\btuning\.[A-Z]", marked)  # tuned values come as arguments
        for node in (node for node in tree.body if isinstance(node, ast.ImportFrom)):
            if any(alias.name.isupper() and alias.name in marked for alias in node.names):
                assert root / f"{node.module.replace('.', '/')}.py" in sources


@pytest.fixture
def both_ways(monkeypatch):
    """Run a job as Python throughout, and then as machine code throughout."""

    def run(job):
        with monkeypatch.context() as patch:
            patch.setattr(tiers.Routine, "__call__", lambda self, *x: self._interpret(x))
            patch.setattr(marks, "_kernels", {})
            interpreted = job()
        monkeypatch.setattr(tiers, "PATIENCE", 0)
        assert_array_equal(interpreted, job())

    return run


@given(arrays(float, st.tuples(st.just(2), st.integers(0, 40)), elements=st.floats(-1e9, 1e9)))
def test_a_sum_is_close_to_the_exact_one(pair):
    products = pair[0] * pair[1]
    assert dot(*pair) == pytest.approx(math.fsum(products), abs=1e-14 * abs(products).sum())


@pytest.mark.parametrize(
    ("name", "domain", "feedback", "stream"),
    [
        ("adaptive", bfw.LpBall(19, p=1.5), "noisy pairs", bfw.QuadraticLosses),
        ("algorithm 3", bfw.Simplex(11, upper=0.3), "forward", bfw.LinearLosses),
        (
            "scheduled",
            bfw.NuclearBall((5, 9)),
            "one point",
            lambda z: bfw.MatrixCompletionLosses(z, z > 0),
        ),
        ("projected", bfw.Simplex(9), "gradient", lambda z: bfw.PortfolioLosses(np.exp(z / 9))),
    ],
)
def test_python_and_machine_code_give_the_same_bits(both_ways, name, domain, feedback, stream):
    table = np.random.default_rng(0).normal(0.1, 0.3, (70, *domain.shape))

    def job():
        learner = build(name, copy.deepcopy(domain), 70, feedback=FEEDBACK[feedback])
        return bfw.simulate(learner, stream(table), noise=0.01, seed=0).losses

    both_ways(job)


def test_so_do_a_sampler_and_an_allocator(both_ways):
    def job():
        return np.concatenate(
            [drive(MAKERS[x](), range(60)) for x in ("frame", "estimation error")]
        )

    both_ways(job)
