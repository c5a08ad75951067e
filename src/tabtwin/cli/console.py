"""Results to stdout; progress, warnings and errors to stderr."""

import contextlib
import re
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from types import FrameType

from tabtwin.arguments import as_flags
from tabtwin.errors import TabtwinError, TabtwinWarning, listing, without_passwords
from tabtwin.publications import Publications, recorded
from tabtwin.wording import printable

BAD_INPUT = 2
AUDIT_FAILED = 3
INTERRUPTED = 130
BAR_WIDTH = 20
QUIET_SECONDS = 2  # before a stage gets a bar
NO_MEMORY = "There is not enough memory for this table. Drop columns in a schema, or use --no-audit."


def progress_bar(message: str, seconds: float) -> str:
    """For a message that ends in "(3 of 9)", after so many seconds of its stage."""
    counted = re.search(r"(\d+) of (\d+)\)$", message)
    share = int(counted[1]) / max(int(counted[2]), 1) if counted else 0
    if not share or seconds < QUIET_SECONDS:
        return "..."
    left = seconds * (1 - share) / share
    wait = f"{left:.0f} s" if left < 100 else f"{left / 60:.0f} min"
    return f"[{'#' * round(share * BAR_WIDTH):-<{BAR_WIDTH}}] about {wait} left"


class Console:
    """On a terminal, progress is one line that is rewritten. Elsewhere each stage is printed once."""

    def __init__(self) -> None:
        self._stage = ""
        self._started = 0.0
        self._shown = False
        self._said = set[str]()
        self._repeats: dict[str, list[str]] = {}  # for a note about a table, less its numbers, the tables that got it

    def progress(self, message: str) -> None:
        stage = re.sub(r" \(.*", "", message)
        if sys.stderr.isatty():
            if stage != self._stage:
                self._stage, self._started = stage, time.monotonic()
            self._shown = True
            sys.stderr.write(f"\r\x1b[K{printable(message)} {progress_bar(message, time.monotonic() - self._started)}")
            sys.stderr.flush()
        elif stage != self._stage:
            self._stage = stage
            print(f"{printable(stage)} ...", file=sys.stderr)

    def clear(self) -> None:
        if self._shown:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
            self._shown = False

    def say(self, *lines: str) -> None:
        self.sum_up()
        self.clear()
        print(printable("\n".join(lines)))

    def warn(self, message: str) -> None:
        """A note that an earlier table got too waits for `sum_up`."""
        if about := re.fullmatch(r"Table ('[^']*'): (.*)", message, re.DOTALL):
            tables = self._repeats.setdefault(re.sub(r"\b\d[\d,]*\b", "", about[2]), [])
            tables += [about[1]] * (about[1] not in tables)
            if tables[0] != about[1]:
                return
        self.note(f"Note: {message}")

    def sum_up(self) -> None:
        for first, *others in self._repeats.values():
            if others:
                self.note(f"Note: A note like that on table {first} also holds for {listing(others, len(others))}.")

    def note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.clear()
            print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def _stoppable(publications: Publications) -> Iterator[None]:
    """A signal unwinds the command, so that no draft is left behind. It lets a publication finish first."""

    def stop(number: int, frame: FrameType | None) -> None:
        publications.interrupt(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _written(publications: Publications) -> list[str]:
    """Sentences on the outputs that a command changed before it stopped."""
    sentences = []
    if publications.done:
        sentences.append(f"Written whole before that: {', '.join(dict.fromkeys(publications.done))}.")
    if publications.under_way not in (None, *publications.done):
        sentences.append(f"{publications.under_way} was being published, so check what it holds.")
    return sentences


@contextlib.contextmanager
def command() -> Iterator[Console]:
    """Run a command with plain warnings, and with one plain message in place of a traceback."""
    console = Console()

    def show(message: Warning | str, category: type[Warning], *_: object) -> None:
        if issubclass(category, TabtwinWarning):
            console.warn(str(message))

    with recorded() as publications, _stoppable(publications):
        try:
            with warnings.catch_warnings(), as_flags():
                warnings.simplefilter("always", TabtwinWarning)
                warnings.showwarning = show  # type: ignore[assignment]
                yield console
        except BrokenPipeError:
            raise
        except (TabtwinError, OSError, MemoryError) as error:
            cause = NO_MEMORY if isinstance(error, MemoryError) else without_passwords(str(error))
            console.note(" ".join([f"Error: {cause}", *_written(publications)]))
            raise SystemExit(BAD_INPUT) from None
        except KeyboardInterrupt:
            console.note(" ".join(["Stopped.", *(_written(publications) or ["No output was written."])]))
            raise SystemExit(INTERRUPTED) from None
        finally:
            console.clear()
