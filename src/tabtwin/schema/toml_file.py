"""The schema as a TOML file, checked key by key."""

import datetime
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from tabtwin.arrays import LARGEST_NUMBER
from tabtwin.errors import TabtwinError, unknown
from tabtwin.files import check_readable
from tabtwin.schema.people import question, with_person
from tabtwin.schema.spec import KINDS, ColumnSchema, Person, PublicMapping, RuleChoices, Schema
from tabtwin.tables.dtypes import Scalar
from tabtwin.tables.names import inner_name

FORMAT = 1
MAX_BYTES = 50_000_000
MAX_DECIMALS = 15
PREAMBLE = """\
# What tabtwin understood of each column, and why. Edit it, then pass it with --schema.
# kind: number, integer, category, boolean, datetime, identifier, text or drop.
# "from_data = true" marks settings that were read from the rows, so this file is as sensitive as
# the table. For a privacy budget, replace them with public values and delete that line.
"""


def _is_scalars(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, Scalar) and item == item for item in value)


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_person(value: object) -> bool:
    return value is False or isinstance(value, str) or (_is_texts(value) and value != [])


def _is_bounds(value: Any) -> bool:
    if not (_is_scalars(value) and len(value) == 2):
        return False
    numbers = all(type(item) in (int, float) and abs(item) < LARGEST_NUMBER for item in value)
    return value[0] <= value[1] if numbers else _is_texts(value)


Check = tuple[Callable[[Any], bool], str]
FLAG: Check = (lambda value: isinstance(value, bool), "true or false")
TEXT: Check = (lambda value: isinstance(value, str), "text in quotes")
TEXTS: Check = (_is_texts, "a list of texts in quotes")
SECTION: Check = (lambda value: isinstance(value, dict), "a table of settings")
TOP_KEYS: dict[str, Check] = {
    "format": (lambda value: value == FORMAT, f"{FORMAT}; a higher number needs a newer tabtwin"),
    "person": (_is_person, "a column's name, a list of names, or false for each row"),
    "columns": SECTION,
    "rules": SECTION,
}
COLUMN_KEYS: dict[str, Check] = {
    "kind": (lambda value: value in KINDS, "one of " + ", ".join(KINDS)),
    "bounds": (_is_bounds, "[low, high], two finite numbers or dates with the lower first"),
    "values": (lambda value: _is_scalars(value) and len(value) > 0, "a list of at least one value"),
    "missing": (_is_scalars, "a list of codes, such as [-200]"),
    "nullable": FLAG,
    "decimals": (lambda value: type(value) is int and 0 <= value <= MAX_DECIMALS, f"0 to {MAX_DECIMALS}"),
    "format": TEXT,
    "from_data": FLAG,
}
RULE_KEYS: dict[str, Check] = {
    "discover": FLAG,
    "keep": TEXTS,
    "off": TEXTS,
    "mappings": (lambda value: isinstance(value, list), "a list of [[rules.mappings]] tables"),
}
MAPPING_KEYS: dict[str, Check] = {
    "from": TEXT,
    "to": TEXT,
    "values": (lambda value: isinstance(value, dict) and _is_scalars(list(value.values())), "a table of pairs"),
}


def as_schema(given: object) -> Schema:
    """A schema from a TOML file's path, or from a dict of the same shape."""
    if given is None or isinstance(given, Schema):
        return given or Schema()
    if isinstance(given, Mapping):
        return _from_data(_plain(given), "the schema")
    if not isinstance(given, str | os.PathLike):
        raise TabtwinError(f"A schema is a TOML file's path or a dict, not {type(given).__name__}.")
    path = Path(given)
    check_readable(path)
    if path.is_dir() or path.stat().st_size > MAX_BYTES:
        raise TabtwinError(f"{path} is not a schema file of at most {MAX_BYTES // 10**6} MB.")
    try:
        return _from_data(_plain(tomllib.loads(path.read_text("utf-8-sig"))), str(path))
    except TabtwinError:
        raise
    except (ValueError, RecursionError) as error:
        raise TabtwinError(f"{path} is not valid TOML: {error}. `tabtwin schema` writes one to start from.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _checked(section: object, keys: dict[str, Check], place: str) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise TabtwinError(f"In {place}, a table of settings was expected.")
    for key, value in section.items():
        if key not in keys:
            raise TabtwinError(f"In {place}: {unknown('setting', key, keys)}")
        is_valid, expected = keys[key]
        if not is_valid(value):
            raise TabtwinError(f"In {place}, {key} must be {expected}, not {str(value)[:60]}.")
    return section


def _from_data(data: object, source: str) -> Schema:
    top = _checked(data, TOP_KEYS, source)
    columns = {}
    for name, section in top.get("columns", {}).items():
        settings = _checked(section, COLUMN_KEYS, f"{source}, column {name!r}")
        bounds = settings.pop("bounds", None)
        columns[inner_name(name)] = ColumnSchema(**settings, bounds=tuple(bounds) if bounds else None)
    rules = _checked(top.get("rules", {}), RULE_KEYS, f"{source}, [rules]")
    mappings = [_checked(item, MAPPING_KEYS, f"{source}, [[rules.mappings]]") for item in rules.pop("mappings", [])]
    if any(mapping.keys() != MAPPING_KEYS.keys() for mapping in mappings):
        raise TabtwinError(f"In {source}, each mapping needs from, to and values.")
    public = [PublicMapping(mapping["from"], mapping["to"], mapping["values"]) for mapping in mappings]
    return with_person(Schema(columns, RuleChoices(**rules, mappings=public)), top.get("person"))


def to_toml(schema: Schema, found_rules: Sequence[str] = ()) -> str:
    parts = [f"{PREAMBLE}\nformat = {FORMAT}\n{_person_lines(schema.person)}"]
    for name, column in schema.columns.items():
        settings = {key: value for key in COLUMN_KEYS if (value := getattr(column, key)) is not None and value != []}
        if not column.from_data:
            del settings["from_data"]
        text = tomli_w.dumps({"columns": {name: settings}})
        heading, kind, *rest = re.sub(r"(?m)^(bounds|missing) = \[\n[^]]*\]", _one_line, text).split("\n")
        parts.append("\n".join([heading, f"{kind}  {_comment(column.reason)}", *rest]))
    rules = schema.rules
    choices: dict[str, object] = {"discover": rules.discover, "keep": rules.keep, "off": rules.off}
    if rules.mappings:
        choices["mappings"] = [{"from": one.source, "to": one.column, "values": one.values} for one in rules.mappings]
    found = ["Found in the rows. Copy one into off to drop it, or into keep to declare it:", *found_rules]
    comments = "".join(_comment(line) + "\n" for line in found) if found_rules else ""
    return "\n".join([*parts, comments + tomli_w.dumps({"rules": choices})])


def _person_lines(person: Person | None) -> str:
    """A person that was found is only a comment: declared, it would make the schema unusable under a budget."""
    if person is None or not (person.declared or person.columns):
        return ""
    value = person.columns[0] if len(person.columns) == 1 else person.columns or False
    setting = re.sub(r"(?s)\[\n.*\]", _one_line, tomli_w.dumps({"person": value})).rstrip()
    if person.declared:
        return setting + "\n"
    lines = [f"Found in the rows, since {person.reason}. To overrule that, name another or write person = false."]
    if person.unsettled:
        lines.append(f"{question(person)} Declare the person to answer.")
    return "".join(_comment(line) + "\n" for line in [*lines, setting])


def _one_line(match: re.Match[str]) -> str:
    return re.sub(r",?\n *", lambda gap: ", " if gap[0].startswith(",\n ") else "", match[0])


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
