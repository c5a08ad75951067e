"""The schema as a TOML file, checked key by key."""

import datetime
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, whole_number
from tabtwin.paths import check_readable
from tabtwin.public_types import Names, OrderArgument, PersonArgument
from tabtwin.schema.design import ROLES
from tabtwin.schema.order import with_order
from tabtwin.schema.people import question, with_person
from tabtwin.schema.prose import with_text
from tabtwin.schema.spec import FORMAT, LARGEST_CAP, Design, Person, RowOrder, RuleChoices, Schema, TableSchema
from tabtwin.tables.table import split_names

WRITTEN_KEYS = ("kind", "split", "bounds", "bounds_by", "values", "missing", "nullable", "decimals", "format", "value")
MAX_BYTES = 50_000_000
PREAMBLE = """\
# What tabtwin understood of each column, and why. Edit it, then pass it with --schema.
# kind: number, integer, category, boolean, datetime, identifier, text, prose or drop.
# "from_data = true" marks settings that were read from the rows, so this file is as sensitive as
# the table. For a privacy budget, replace them with public values and delete that line.
"""


def declared_schema(
    given: object,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    public: Names = (),
    max_rows: int | None = None,
    text: Names = (),
) -> Schema:
    """The schema that `schema` and the other arguments of these names declare together."""
    schema = with_text(with_order(with_person(as_schema(given), person), order), text)
    if max_rows is not None:
        schema = replace(schema, max_rows=whole_number(argument("max_rows"), max_rows, 1, LARGEST_CAP))
    tables = {
        name: replace(schema.tables.get(name, TableSchema()), public=True, empty=False, is_stated=True)
        for name in split_names(public)
    }
    return replace(schema, tables=schema.tables | tables)


def as_schema(given: object) -> Schema:
    """A schema from a TOML file's path, or from a dict of the same shape."""
    if given is None or isinstance(given, Schema):
        return given or Schema()
    if isinstance(given, Mapping):
        return _checked(_plain(given), "the schema")
    if not isinstance(given, str | os.PathLike):
        raise TabtwinError(f"A schema is a TOML file's path or a dict, not {type(given).__name__}.")
    path = Path(given)
    check_readable(path)
    if path.is_dir() or path.stat().st_size > MAX_BYTES:
        raise TabtwinError(f"{path} is not a schema file of at most {MAX_BYTES // 10**6} MB.")
    try:
        return _checked(_plain(tomllib.loads(path.read_text("utf-8-sig"))), str(path))
    except TabtwinError:
        raise
    except (ValueError, RecursionError) as error:
        raise TabtwinError(f"{path} is not valid TOML: {error}. `tabtwin schema` writes one to start from.") from error


def _checked(data: object, source: str) -> Schema:
    from tabtwin.schema.toml_layout import checked_schema  # pydantic takes time to import

    return checked_schema(data, source)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.item() if getattr(value, "ndim", None) == 0 else value


def to_toml(schema: Schema, found_rules: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    top = f"{PREAMBLE}\nformat = {FORMAT}\n{_person_lines(schema.person)}{order_lines(schema.order)}"
    top += cap_line(schema) + design_lines(schema.design) + "public_definitions = true\n" * schema.public_definitions
    return "\n".join([top, *column_sections(schema), rules_section(schema.rules, found_rules, notes)])


def table_heading(name: str) -> str:
    return tomli_w.dumps({"tables": {name: {}}}).rstrip()


def _nested(settings: dict[str, Any], table: str | None) -> dict[str, Any]:
    return settings if table is None else {"tables": {table: settings}}


def column_sections(schema: Schema, table: str | None = None) -> list[str]:
    parts = []
    for name, column in schema.columns.items():
        settings = {key: value for key in WRITTEN_KEYS if (value := getattr(column, key)) is not None and value != []}
        settings |= {key: True for key in ("public", "from_data") if getattr(column, key)}
        text = tomli_w.dumps(_nested({"columns": {name: settings}}, table))
        if column.label_bounds:
            text += f"label_bounds = {_inline({label: list(ends) for label, ends in column.label_bounds.items()})}\n"
        heading, kind, *rest = re.sub(r"(?m)^(bounds|missing) = \[\n[^]]*\]", _one_line, text).split("\n")
        parts.append("\n".join([heading, f"{kind}  {comment(column.reason)}", *rest]))
    return parts


def rules_section(
    rules: RuleChoices, found_rules: Sequence[str], notes: Sequence[str], table: str | None = None
) -> str:
    choices: dict[str, object] = {"discover": rules.discover, "keep": rules.keep, "off": rules.off}
    if rules.mappings:
        choices["mappings"] = [{"from": one.source, "to": one.column, "values": one.values} for one in rules.mappings]
    found = ["Found in the rows. Copy one into off to drop it, or into keep to declare it:", *found_rules]
    comments = "".join(comment(line) + "\n" for line in [*notes, *(found if found_rules else ())])
    return comments + tomli_w.dumps(_nested({"rules": choices}, table))


def _person_lines(person: Person | None) -> str:
    """A person that was found is only a comment, since a budget may not rest on what was read from the rows."""
    if person is None or not (person.declared or person.columns):
        return ""
    value = person.columns[0] if len(person.columns) == 1 else person.columns or False
    setting = re.sub(r"(?s)\[\n.*\]", _one_line, tomli_w.dumps({"person": value})).rstrip()
    if person.declared:
        return setting + "\n"
    lines = [f"Found in the rows, since {person.reason}. To overrule that, name another or write person = false."]
    if person.unsettled:
        lines.append(f"{question(person)} Declare the person to answer.")
    return "".join(comment(line) + "\n" for line in [*lines, setting])


def order_lines(order: RowOrder | None) -> str:
    if order is None:
        return ""
    setting = tomli_w.dumps({"order": order.column or False})
    if order.declared:
        return setting
    found = f"The order of a person's rows, since {order.reason}. False is the order of the file."
    return f"{comment(found)}\n{comment(setting.rstrip())}\n"


def cap_line(schema: Schema) -> str:
    return f"max_rows = {schema.max_rows}\n" if schema.max_rows else ""


def design_lines(design: Design) -> str:
    settings = {key: own[0] if len(own) == 1 else own for key in ROLES if (own := getattr(design, key))}
    return "".join(f"{key} = {_inline(own)}\n" for key, own in (settings | {"totals": design.totals}).items() if own)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_inline(key)} = {_inline(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)  # JSON's texts, numbers and lists are TOML's too


def _one_line(match: re.Match[str]) -> str:
    return re.sub(r",?\n *", lambda space: ", " if space[0].startswith(",\n ") else "", match[0])


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
