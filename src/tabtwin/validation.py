"""Checking plain data against annotated types, with pydantic. It is imported on first use, since that takes time."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@functools.cache
def adapter(kind: Any) -> "TypeAdapter[Any]":
    """Only classes that `kind` names are ever built, so data cannot make it run foreign code. None is allowed too."""
    from pydantic import ConfigDict, TypeAdapter

    # A bare dataclass would take no configuration from here.
    return TypeAdapter(kind | None, config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))
