"""The `banditfw` program."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer

from banditfw import __version__
from banditfw._core.messages import SPELLING
from banditfw.cli import setup
from banditfw.cli.complete import complete
from banditfw.cli.help import ByJob, ByKind
from banditfw.cli.research import compare, reproduce
from banditfw.cli.study import ask, discard, export, pending, predict, report, tell
from banditfw.cli.terminal import as_flag, note

app = typer.Typer(
    cls=ByJob, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
_ON_A_STUDY = ask, tell, pending, discard, setup.amend, report, predict, export
for command in (*_ON_A_STUDY, complete, compare, reproduce):
    app.command(cls=ByKind)(command)
kinds = typer.Typer(
    help="Start a study: `new optimize`, `new split` or `new sample`.", rich_markup_mode=None
)
for kind in (setup.optimize, setup.split, setup.sample):
    kinds.command()(kind)
app.add_typer(kinds, name="new")


@app.callback(invoke_without_command=True)
def banditfw(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Frank-Wolfe optimisation from bandit feedback."""
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. An error that the user can mend takes one line."""
    spelling = SPELLING.set(as_flag)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it cannot read
            warnings.showwarning = _show_warning
            return app(arguments, prog_name="banditfw", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except ValueError as error:
        note(f"error: {error}")
    except MemoryError:
        note("error: there is not enough memory for a job of this size")
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors
            raise
        note(f"error: {error.format_message()}")
        return 2
    finally:
        SPELLING.reset(spelling)
    return 1


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    note(f"warning: {message}")


def main() -> None:
    _reserve_standard_output()
    sys.exit(run(sys.argv[1:]))


def _reserve_standard_output() -> None:
    """Keep standard output for what Python prints, and in UTF-8, since it may be a sheet.

    The solver HiGHS sometimes prints a line from C, even when told not to. That is discarded.
    """
    shared = sys.stdout.fileno()
    sys.stdout = os.fdopen(os.dup(shared), "w", encoding="utf-8", errors="replace", newline="")
    os.dup2(os.open(os.devnull, os.O_WRONLY), shared)
