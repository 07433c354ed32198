"""The first promise: what is public stays as it is."""

import importlib.util
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest
import typer.main

import banditfw as bfw
from banditfw.cli.app import app

# Without PyTorch, its optimizer is left out on both sides.
ABSENT = () if importlib.util.find_spec("torch") else ("TorchOptimizer",)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (bfw, bfw.baselines, bfw.extend, bfw.integration, bfw.objectives)
    for name in module.__all__
    if name not in ABSENT and callable(getattr(module, name))
}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def python_lines():
    for name, value in PUBLIC.items():
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        returned_only = re.search(r"\.(Query|Trial|\w*Trace)$", name)
        yield name + ("" if is_error or returned_only else signature(value))
        for cls in getattr(value, "__mro__", ()):
            if cls.__module__.startswith("banditfw"):
                for member in [*vars(cls), *inspect.get_annotations(cls)]:
                    found = getattr(value, member, None)
                    if not re.match(r"_|set_\w+_request", member):
                        yield f"{name}.{member}{signature(found) if callable(found) else ''}"


def command_lines(command, words):
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_lines(inner, f"{words} {name}")
    for place, parameter in enumerate(command.params):
        flags = "/".join(parameter.opts + parameter.secondary_opts)
        yield f"{words} {flags}" if flags.startswith("-") else f"{words} {place}:{flags}"


def surface():
    return sorted({*python_lines(), *command_lines(typer.main.get_command(app), "$ banditfw")})


def test_names_signatures_and_flags_are_pinned():
    pinned = Path(__file__).with_name("public_api.txt").read_text().splitlines()
    assert surface() == [line for line in pinned if not any(name in line for name in ABSENT)]


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__


def test_no_two_classes_share_a_name():
    sources = (path.read_text() for path in Path(bfw.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class (\w+)", text))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_changelog_begins_with_this_version():
    changelog = Path(__file__).parents[1].joinpath("CHANGELOG.md").read_text()
    assert re.findall(r"(?m)^## (\S+)", changelog)[0] == bfw.__version__
