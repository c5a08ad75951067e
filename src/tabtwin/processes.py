"""Sharing work with helper processes. Threads gain nothing where the arrays are small, for the interpreter lock.

A helper is a fresh interpreter on two pipes. Unlike a fork it is safe beside Polars' threads, and unlike
`multiprocessing` it does not run the user's script again. It ends when its pipe closes, so it never outlives us.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, TypeVar

from tabtwin.threads import serial_blas

Result = TypeVar("Result")


def share_out(
    job: Callable[[int], Callable[[], Result]], count: int, helpers: int, on_done: Callable[[int], None]
) -> list[Result]:
    """The results of `job(0)()` to `job(count - 1)()`, each the same wherever it ran.

    This process works too, and takes over from a helper that is slow to start or dies.
    """
    results: dict[int, Result] = {}
    waiting = iter(range(count))  # taking from it is atomic
    started: list[subprocess.Popen[bytes]] = []

    def feed(helper: subprocess.Popen[bytes]) -> None:
        assert helper.stdin
        assert helper.stdout
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), helper.stdin, helper.stdout:
            pickle.load(helper.stdout)
            started.append(helper)
            for at in waiting:
                _send(job(at), helper.stdin)
                results[at] = pickle.load(helper.stdout)

    with serial_blas(), contextlib.ExitStack() as cleanup:
        feeders = {}
        for _ in range(0 if hasattr(sys, "frozen") else helpers):  # a bundled program has no interpreter to start
            helper = _start()
            feeders[helper] = threading.Thread(target=feed, args=[helper])
            feeders[helper].start()
            for step in (helper.wait, feeders[helper].join, helper.kill):
                cleanup.callback(step)
        for at in waiting:
            results[at] = job(at)()
            on_done(len(results))
        for helper in started:
            feeders[helper].join()
        return [results[at] if at in results else job(at)() for at in range(count)]


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


if __name__ == "__main__":
    _send("ready", sys.stdout.buffer)
    while True:
        work = pickle.load(sys.stdin.buffer)
        with serial_blas():
            _send(work(), sys.stdout.buffer)
