"""Sharing work with other processes. Where the arrays are small, the interpreter lock leaves threads no gain.

loky starts fresh interpreters. Unlike a fork they are safe beside Polars' threads, and unlike those of
`multiprocessing` they do not run the user's script again.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from tabtwin.threads import serial_blas

Result = TypeVar("Result")
_is_sharing = ContextVar("is_sharing", default=False)  # the cores are then taken, and inner work is not shared
IDLE_SECONDS = 5  # after which a worker ends, so that none outlives a caller that was killed


def map_in_processes(
    job: Callable[[int], Callable[[], Result]], count: int, *, workers: int, on_done: Callable[[int], None]
) -> list[Result]:
    """The results of `job(0)()` to `job(count - 1)()`, each the same wherever it ran.

    This process works beside the `workers`, and takes over from one that is slow to start or dies.
    """
    results: dict[int, Result] = {}
    waiting = iter(range(count))  # taking from it is atomic
    workers = 0 if _is_sharing.get() else workers
    with serial_blas(), _sharing(workers > 0), contextlib.ExitStack() as cleanup:
        busy = []
        if workers and not hasattr(sys, "frozen"):  # a bundled program has no interpreter to start
            from loky import ProcessPoolExecutor

            threads = cleanup.enter_context(ThreadPoolExecutor(workers))
            pool = ProcessPoolExecutor(workers, timeout=IDLE_SECONDS, env={"OPENBLAS_NUM_THREADS": "1"})
            cleanup.callback(pool.shutdown, kill_workers=True)

            def submit_in_turn() -> None:
                with contextlib.suppress(BrokenExecutor, CancelledError):
                    for position in waiting:
                        results[position] = pool.submit(_run, job(position)).result()

            def start_when_ready() -> None:
                pool.submit(_run, int).result()
                busy.append(threads.submit(submit_in_turn))

            for _ in range(workers):
                threads.submit(start_when_ready)
        for position in waiting:
            results[position] = job(position)()
            on_done(len(results))
        for submitting in busy:
            submitting.result()
        return [results[position] if position in results else job(position)() for position in range(count)]


@contextlib.contextmanager
def _sharing(is_sharing: bool) -> Iterator[None]:
    token = _is_sharing.set(is_sharing or _is_sharing.get())
    try:
        yield
    finally:
        _is_sharing.reset(token)


def _run(work: Callable[[], Result]) -> Result:
    with serial_blas(), _sharing(True):
        return work()
