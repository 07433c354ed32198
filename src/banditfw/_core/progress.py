"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done."""
    if not shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1.0)
        try:
            yield lambda share: bar.update(task, completed=share)
        except BaseException:
            bar.live.transient = True  # leave the last word to the error
            raise
        bar.update(task, completed=1.0)
