"""Run an optimiser's trials through a function."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from banditfw.search.optimizer import Optimizer
from banditfw.search.outcomes import read_outcomes
from banditfw.search.trial import Trial

_ROWS_PER_TRIAL = 50  # past this many results, one more changes little, so trials come in groups


class Driver(Optimizer):
    _by_hand = False

    def run(self, fun: Callable[[Any], Any], workers: int | None) -> Generator[float, None, None]:
        """Yield the share of the budget that is spent, whenever the rule has learnt something."""
        from joblib import Parallel, delayed, effective_n_jobs

        campaign, n_workers = self._campaign, effective_n_jobs(workers)
        # Tasks that travel together share a copy of `fun`, and would advance its random numbers.
        with Parallel(workers, max_nbytes=None, batch_size=1) as parallel:
            while campaign.method != "model" or workers is None or n_workers == 1:
                by_model = campaign.method == "model"
                n = (
                    1 + campaign.table.n_run // _ROWS_PER_TRIAL
                    if by_model
                    else campaign.setup.budget
                )
                if not (trials := self.ask_many(n)):
                    return
                if workers is None:
                    values = [fun(trial.x) for trial in trials]
                else:
                    values = parallel([delayed(fun)(trial.x) for trial in trials])
                for trial, value in zip(trials, values, strict=True):
                    self._enter(trial, value)
                yield self._spent
        yield from self._stream(fun, n_workers)

    def _stream(self, fun: Callable[[Any], Any], n_workers: int) -> Iterator[float]:
        """Start a trial whenever one ends."""
        from joblib.externals.loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(n_workers)
        running: dict[Future[Any], Trial] = {}
        try:
            while True:
                for trial in self.ask_many(n_workers - len(running)):
                    running[pool.submit(fun, trial.x)] = trial
                if not running:
                    return
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    self._enter(running.pop(ended), ended.result())
                yield self._spent
        finally:
            pool.shutdown(kill_workers=True)

    def _enter(self, trial: Trial, value: Any) -> None:
        self.tell(trial, read_outcomes(self._campaign.setup, value, "the loss"))

    @property
    def _spent(self) -> float:
        return self._campaign.table.n_run / self._campaign.setup.budget
