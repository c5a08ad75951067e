"""A method's settings, from typed values or from the text of a command line."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, Literal

from tabtwin.errors import TabtwinError, unknown
from tabtwin.validation import adapter

LARGEST = 1e7  # no count or weight of any method makes sense past this


def parse_settings(given: Mapping[str, object], method: str, *kinds: type) -> list[Any]:
    """One object of each kind. A field's key is its name without a final underscore, as `lambda` is for `lambda_`."""
    values = {str(key).replace("-", "_").rstrip("_"): value for key, value in given.items()}
    keys = [_key(field) for kind in kinds for field in dataclasses.fields(kind)]
    if strangers := sorted(values.keys() - keys):
        raise unknown(f"{method} setting", strangers[0], keys)
    return [_built(kind, values) for kind in kinds]


def as_texts(*settings: Any) -> dict[str, str]:
    """What a model records of its settings."""
    return {_key(field): str(getattr(one, field.name)).lower() for one in settings for field in dataclasses.fields(one)}


def _key(field: dataclasses.Field[Any]) -> str:
    return field.name.rstrip("_")


def _built(kind: type, values: Mapping[str, object]) -> Any:
    hints = typing.get_type_hints(kind)
    given = [field for field in dataclasses.fields(kind) if _key(field) in values]
    return kind(**{field.name: _parsed(_key(field), values[_key(field)], hints[field.name]) for field in given})


def _parsed(key: str, value: object, hint: Any) -> object:
    from pydantic import ValidationError

    try:
        parsed = adapter(hint).validate_python(str(value).strip().lower())
    except ValidationError:
        parsed = None
    if parsed is None or (hint in (int, float) and not 0 <= parsed <= LARGEST):
        raise TabtwinError(f"The setting {key} takes {_expected(hint)} not {value!r}.")
    return parsed


def _expected(hint: Any) -> str:
    if typing.get_origin(hint) is Literal:
        return ", ".join(typing.get_args(hint)) + ", and"
    if hint is bool:
        return "true, false, and"
    return "a whole number of 0 or more," if hint is int else "a number of 0 or more,"
