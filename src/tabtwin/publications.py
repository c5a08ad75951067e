"""A record of what a command has published, so that it can say truly where it stopped."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Publications:
    done: list[str] = field(default_factory=list)
    under_way: str | None = None
    postponed: BaseException | None = None

    def interrupt(self, stop: BaseException) -> None:
        """Raise `stop`. The first one waits for the end of a publication that is under way."""
        if self.under_way is None or self.postponed is not None:
            raise stop
        self.postponed = stop


_current = ContextVar[Publications | None]("publications", default=None)


@contextmanager
def recorded() -> Iterator[Publications]:
    """The record of the publications inside. A command within another shares its record."""
    record = _current.get() or Publications()
    token = _current.set(record)
    try:
        yield record
    finally:
        _current.reset(token)


@contextmanager
def publishing(name: str) -> Iterator[ExitStack]:
    """Surround the step that changes a target. If it is cut short, the record keeps it as under way.

    The callbacks of the stack run once the target counts as written, and before a postponed interrupt.
    """
    with recorded() as record:
        record.under_way = name
        try:
            with ExitStack() as afterwards:
                yield afterwards
                record.done.append(name)
        except Exception:  # the error itself says what became of the target
            record.under_way = None
            raise
        record.under_way = None
        if stop := record.postponed:
            record.postponed = None
            raise stop
