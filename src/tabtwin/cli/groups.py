"""Letting a command take a dataclass of options, where Typer knows only flat parameters."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each parameter that is a dataclass replaced by that class's fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in parameters.items() if dataclasses.is_dataclass(one.annotation)
    }
    members = {name: inspect.signature(kind).parameters for name, kind in groups.items()}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        made = {name: kind(**{key: given.pop(key) for key in members[name]}) for name, kind in groups.items()}
        command(**given, **made)

    flat = [member for name, one in parameters.items() for member in members.get(name, {name: one}).values()]
    vars(run)["__signature__"] = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run
