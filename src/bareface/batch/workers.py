"""An ordered, lazy map whose results do not depend on where it runs."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from bareface.core.errors import BarefaceError

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkerLostError(BarefaceError):
    """One item killed every worker that tried it."""


@dataclass(frozen=True)
class Workers:
    """This process, `jobs` local processes, or the workers of the Dask `scheduler`."""

    jobs: int = 1
    scheduler: str | None = None

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        unit: str | None = None,
        total: int | None = None,
        lost: Callable[[Item, WorkerLostError], Result] | None = None,
    ) -> Iterator[Result]:
        """`function` of each item, in order, with only a few items a worker in flight.

        `function`, items and results must be picklable, and `function` safe to run twice on an item: the work
        of a killed worker is done again. If an item keeps killing workers, `lost` gives its result; without
        `lost` the map raises. With `unit`, such as "scan", a terminal shows progress on standard error.
        """

        def give_up(item: Item) -> Result:
            error = WorkerLostError("the worker process died each time it tried this; it may have run out of memory.")
            if lost is None:
                raise error
            return lost(item, error)

        if total is None and isinstance(items, Sized):
            total = len(items)
        results: Generator[Result, None, None]
        if self.scheduler is not None:
            from bareface.batch.cluster import map_on_cluster

            results = map_on_cluster(function, items, self.scheduler, give_up)
        elif self.jobs > 1 and total != 1:
            from bareface.batch.processes import map_in_processes

            results = map_in_processes(function, items, self.jobs, give_up)
        else:
            results = (function(item) for item in items)
        with closing(results):
            if unit is None or total == 1 or not sys.stderr.isatty():
                yield from results
            else:
                from tqdm import tqdm

                yield from tqdm(results, total=total, unit=unit, leave=False)
