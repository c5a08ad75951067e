"""Results to stdout; progress, warnings and errors to stderr."""

import contextlib
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

from tabtwin.arguments import as_flags
from tabtwin.errors import TabtwinError, TabtwinWarning, without_passwords
from tabtwin.wording import printable

BAD_INPUT = 2
AUDIT_FAILED = 3
INTERRUPTED = 130


class Console:
    """On a terminal, progress is one line that is rewritten. Elsewhere each stage is printed once."""

    def __init__(self) -> None:
        self._stage = ""
        self._shown = False
        self._said = set[str]()

    def progress(self, message: str) -> None:
        stage = re.sub(r" \(.*", "", message)
        if sys.stderr.isatty():
            self._shown = True
            sys.stderr.write(f"\r\x1b[K{printable(message)} ...")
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
        self.clear()
        print(printable("\n".join(lines)))

    def note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.clear()
            print(printable(message), file=sys.stderr)


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)  # unwinds, so that no draft file is left behind


@contextlib.contextmanager
def command() -> Iterator[Console]:
    """Run a command with plain warnings, and with one plain message in place of a traceback."""
    console = Console()

    def show(message: Warning | str, category: type[Warning], *_: object) -> None:
        if issubclass(category, TabtwinWarning):
            console.note(f"Note: {message}")

    previous = signal.signal(signal.SIGTERM, _stop)
    try:
        with warnings.catch_warnings(), as_flags():
            warnings.simplefilter("always", TabtwinWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield console
    except BrokenPipeError:
        raise
    except (TabtwinError, OSError) as error:
        console.note(without_passwords(f"Error: {error}"))
        raise SystemExit(BAD_INPUT) from None
    except MemoryError:
        console.note("Error: There is not enough memory for this table. Drop columns in a schema, or use --no-audit.")
        raise SystemExit(BAD_INPUT) from None
    except KeyboardInterrupt:
        console.note("Stopped. No file was left half-written.")
        raise SystemExit(INTERRUPTED) from None
    finally:
        console.clear()
        signal.signal(signal.SIGTERM, previous)
