"""Running array work on every core, with results that do not depend on the core count."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

MAX_WORKERS = 4  # past this, the interpreter lock eats the gain

Item = TypeVar("Item")
Result = TypeVar("Result")


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """A threaded matrix product sums in another order, which would change a seed's bytes."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None) -> list[Result]:
    pool = ThreadPoolExecutor(workers or worker_count())
    try:
        with serial_blas():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
