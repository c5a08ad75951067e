"""Naming a setting in a message as the caller would write it: as a Python argument, or as a flag."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

FLAG_NAMES = {"client": "scheduler"}  # where the flag is not simply the argument's name
_on_command_line = ContextVar("on_command_line", default=False)


@contextlib.contextmanager
def as_flags() -> Iterator[None]:
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def is_command_line() -> bool:
    return _on_command_line.get()


def argument(name: str, value: str | bool | None = None) -> str:
    """The setting, with a value if one is given.

    >>> argument("domain_from_data", True), argument("encoding", "cp1252")
    ('`domain_from_data=True`', '`encoding="cp1252"`')
    >>> with as_flags():
    ...     argument("person", False), argument("encoding", "cp1252")
    ('--no-person', '--encoding cp1252')
    """
    if is_command_line():
        flag = FLAG_NAMES.get(name, name).replace("_", "-")
        if isinstance(value, str):
            return f"--{flag} {value}"
        return f"--no-{flag}" if value is False else f"--{flag}"
    if isinstance(value, str):
        return f'`{name}="{value}"`'
    return f"`{name}`" if value is None else f"`{name}={value}`"
