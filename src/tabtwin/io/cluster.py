"""Tables whose parts are read on the workers of a Dask cluster."""

import functools
import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.files.parquet import PARQUET, ParquetParts
from tabtwin.tables.partitioned import InMemory, Partitioned
from tabtwin.tables.parts import Parts, unparsed
from tabtwin.tables.table import ReadOptions, Table

Item = TypeVar("Item")
Result = TypeVar("Result")
CONNECT_SECONDS = 15
IN_FLIGHT = 32  # results that may wait on the workers for their turn


@contextmanager
def connected(client: object) -> Iterator[Any]:
    """The user's own client, or one for the scheduler at this address."""
    if not (client is None or isinstance(client, str) or hasattr(client, "submit")):
        raise TabtwinError(f"{argument('client')} takes a Dask client, or a scheduler's address.")
    if not isinstance(client, str):
        yield client
        return
    try:
        import distributed
    except ImportError as error:
        raise TabtwinError('A cluster needs Dask. Install the extra for it: pip install "tabtwin[dask]"') from error
    try:
        opened = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TabtwinError(
            f"No Dask scheduler answers at {client}. Check the address given to {argument('client')}."
        ) from error
    with opened:
        yield opened


def in_order(client: Any, futures: Iterable[Any]) -> Iterator[Any]:
    """The results of futures that are started a few at a time. Dask redoes the work of a worker that is lost."""
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError as error:
        raise TabtwinError("The Dask cluster has no worker. Start one with `dask worker ADDRESS`.") from error
    pending = iter(futures)
    running = deque(itertools.islice(pending, IN_FLIGHT))
    while running:
        yield running.popleft().result()
        running.extend(itertools.islice(pending, 1))


@dataclass(frozen=True)
class OnWorkers(Partitioned[Item]):
    pieces: list[Any]  # each a delayed item
    client: Any  # None: Dask's own default scheduler

    def then(self, work: Callable[[Item], Result]) -> Partitioned[Result]:
        tasks = [_delayed(work)(piece) for piece in self.pieces]
        kept = sys.modules["dask"].persist(*tasks) if self.client is None else self.client.persist(tasks)
        return OnWorkers(list(kept), self.client)

    def map(self, work: Callable[[Item], Result]) -> Iterator[Result]:
        tasks = (_delayed(work)(piece) for piece in self.pieces)
        if self.client is None:
            return (task.compute() for task in tasks)
        return in_order(self.client, (self.client.compute(task) for task in tasks))


@dataclass(frozen=True)
class ClusterParts(OnWorkers[Table]):
    header: Table
    untyped: Collection[str] = ()


def map_in_place(parts: Parts, work: Callable[[Table], Result]) -> Partitioned[Result]:
    """The result for each part, kept where that part is read."""
    if isinstance(parts, ClusterParts):
        return parts.then(work)
    return InMemory(list(parts.map(work)))


def _delayed(work: Callable[..., Any]) -> Any:
    return sys.modules["dask"].delayed(work, pure=False)


def _is_dask(data: object) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame | frames.Series)


def in_memory(data: Any) -> object:
    return data.compute() if _is_dask(data) else data


def on_cluster(data: Any, client: Any) -> object:
    """The data in parts on the cluster, if it is a Dask frame or a connected client is given; otherwise as it is."""
    if _is_dask(data):
        header = unparsed(sys.modules["dask.dataframe"].utils.make_meta(data))
        return ClusterParts([_delayed(unparsed)(piece) for piece in data.to_delayed()], client, header)
    if client is None:
        return data
    if not (isinstance(data, str | os.PathLike) and PARQUET.reader(os.fspath(data), ReadOptions())):
        raise TabtwinError("On a cluster, the table must be Parquet that the workers can reach, or a Dask frame.")
    parts = ParquetParts(Path(data).resolve())
    pieces = [_delayed(functools.partial(parts.read, *one))() for one in parts.slices()]
    return ClusterParts(pieces, client, parts.header, parts.untyped)
