"""The one error and the one warning that tabtwin raises on purpose."""

import contextlib
import difflib
import numbers
import re
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

LISTED_CHOICES = 12
PASSWORD_KEY = r"\w*(?:password|passwd|pwd)\s*=(?!= )"
IN_WORD = r"(?:\\+.|\S)"  # in libpq's keyword form, a backslash escapes a space
PASSWORDS = [
    # scheme://user:password@host, of which pathlib drops a slash. After a port, it ends at the first space.
    (r"(?s)(?<=\w\w:/)(/?[^\s:/[]*):(?:(?!\d+/).*|\S*)@", r"\1@"),
    # user:password@host
    (r"(?<![^\s'\"(])([\w.@-]*):(?![/\\])\S+@", r"\1@"),
    # password='...', "..." or {...}, also as repr escapes it. Quotes nest in several ways, so the last one ends it.
    (rf"(?is)\b({PASSWORD_KEY})\s*\\*(?:(['\"])(?:.*\2|.*)|\{{(?:.*\}}|.*))", r"\1***"),
    # Between semicolons, as ODBC has it, spaces need no quotes.
    (rf"(?i)((?<=;)\s*{PASSWORD_KEY}|\b{PASSWORD_KEY}(?=[^;]*;[\w ]+=))[^;]*{IN_WORD}*", r"\1***"),
    # Among a URL's settings, and in libpq's keyword form.
    (rf"(?is)\b({PASSWORD_KEY})\s*(?!\*\*\*(?:[\s;]|$)){IN_WORD}+", r"\1***"),
]
_table: ContextVar[str | None] = ContextVar("table", default=None)


class TabtwinError(ValueError):
    """Bad input or usage. The message names the cause and what to do."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_passwords(one) if isinstance(one, str) else one for one in args))


class TabtwinWarning(UserWarning):
    """The work goes on, but the user should look at something."""

    def about(self, table: str) -> "TabtwinWarning":
        return TabtwinWarning(f"Table {table!r}: {self}")


def without_passwords(text: str) -> str:
    """Hide the password of any form of address, which a message may repeat. In doubt, it hides too much."""
    for pattern, replacement in PASSWORDS:
        text = re.sub(pattern, replacement, text)
    return text


def warn(message: str) -> None:
    warnings.warn(without_passwords(message), TabtwinWarning, stacklevel=3)


def listing(names: Iterable[object], most: int = LISTED_CHOICES, separator: str = ", ") -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest


def unknown(what: str, name: object, choices: Iterable[object]) -> TabtwinError:
    """The error for a name that is not among the choices, with the nearest one."""
    by_lower = {str(choice).lower(): str(choice) for choice in choices}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    guess = f" Did you mean {by_lower[near[0]]!r}?" if near else ""
    known = f" Choose from: {listing(by_lower.values())}." if by_lower else ""
    return TabtwinError(f"There is no {what} {name!r}.{guess}{known}")


def whole_number(name: str, value: object, least: int = 0, most: int = 2**128) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limit = f"from {least} to {most:,}" if most < 2**128 else f"of {least} or more"
        raise TabtwinError(f"{name} must be a whole number {limit}, not {value!r}.")
    return int(value)


def current_table() -> str | None:
    """The one that `about_table` is about."""
    return _table.get()


@contextlib.contextmanager
def about_table(name: str) -> Iterator[None]:
    """Say which of several tables the errors and warnings inside are about."""
    token = _table.set(name)
    try:
        with warnings.catch_warnings(record=True, action="always", category=TabtwinWarning) as caught:
            yield
    except TabtwinError as error:
        raise TabtwinError(f"Table {name!r}: {error}") from error
    finally:
        _table.reset(token)
    for one in caught:
        warnings.warn(one.message.about(name) if isinstance(one.message, TabtwinWarning) else one.message, stacklevel=3)
