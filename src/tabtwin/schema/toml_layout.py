"""The keys of a schema file, and their types. Each description says what a key must be."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from tabtwin.arrays import LARGEST_NUMBER
from tabtwin.errors import TabtwinError, unknown
from tabtwin.schema.design import joined, renamed, with_design
from tabtwin.schema.order import with_order
from tabtwin.schema.people import with_person
from tabtwin.schema.spec import (
    FORMAT,
    KINDS,
    LARGEST_CAP,
    ColumnSchema,
    Design,
    Kind,
    Link,
    PublicMapping,
    Reference,
    RuleChoices,
    Schema,
    TableSchema,
)
from tabtwin.tables.names import inner_name

MAX_DECIMALS = 15


def _not_nan(number: float) -> float:
    if number != number:
        raise ValueError("NaN equals no value")
    return number


def _rising(ends: list[float]) -> list[float]:
    if not -LARGEST_NUMBER < ends[0] <= ends[1] < LARGEST_NUMBER:
        raise ValueError("the bounds are out of order or out of range")
    return ends


Value = bool | int | Annotated[float, AfterValidator(_not_nan)] | str
Pair = Field(min_length=2, max_length=2)
Ends = Annotated[list[int | float], Pair, AfterValidator(_rising)]
Total = Annotated[int | float, Field(gt=0, lt=LARGEST_NUMBER)]
Bounds = Ends | Annotated[list[str], Pair]
Names = Annotated[list[str], Field(min_length=1)]
FLAG = "true or false"
TEXT = "text in quotes"
TEXTS = "a list of texts in quotes"
COLUMNS = "a column's name, or a list of names"
TABLE = "a table of settings"
CONDITION = "a condition in SQL, in quotes"
WHEN = r"""^\s*`?(.+?)`?\s*==?\s*(?:"(.*)"|'(.*)'|(-?\d+))\s*$"""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ColumnSection(Section):
    kind: Kind | None = Field(None, description="one of " + ", ".join(KINDS))
    bounds: Bounds | None = Field(None, description="[low, high], two finite numbers or dates with the lower first")
    bounds_by: str | None = Field(None, description="a column's name")
    label_bounds: dict[str, Ends] = Field({}, description="a table such as { Sodium = [110, 170] }")
    values: list[Value] | None = Field(None, min_length=1, description="a list of at least one value")
    missing: list[Value] = Field([], description="a list of codes, such as [-200]")
    nullable: bool | None = Field(None, description=FLAG)
    decimals: int | None = Field(None, ge=0, le=MAX_DECIMALS, description=f"0 to {MAX_DECIMALS}")
    format: str | None = Field(None, description=TEXT)
    split: str | None = Field(
        None, min_length=1, description='a separator, a template such as "#/#", "range", "fields", "items" or "options"'
    )
    value: Value | None = Field(None, description="a text, a number, true or false")
    public: bool = Field(False, description=FLAG)
    from_data: bool = Field(False, description=FLAG)


class MappingSection(Section):
    source: str = Field(alias="from", description=TEXT)
    column: str = Field(alias="to", description=TEXT)
    values: dict[str, Value] = Field(description="a table of pairs")


class RulesSection(Section):
    discover: bool = Field(True, description=FLAG)
    keep: list[str] = Field([], description=TEXTS)
    off: list[str] = Field([], description=TEXTS)
    mappings: list[Any] = Field([], description="a list of [[rules.mappings]] tables")


class LinkSection(Section):
    columns: Names = Field(description="a list of this table's columns")
    to: str = Field(description="a table's name in quotes")
    at: list[str] = Field([], description="a list of that table's columns")
    when: str | None = Field(None, pattern=WHEN, description="a column and its value, as in 'kind = \"Article\"'")


class OneTableSection(Section):
    order: Literal[False] | str | None = Field(None, description="a column's name, or false for the order of the file")
    max_rows: int | None = Field(None, ge=1, le=LARGEST_CAP, description=f"a whole number from 1 to {LARGEST_CAP:,}")
    weight: str | Names | None = Field(None, description=COLUMNS)
    strata: str | Names | None = Field(None, description=COLUMNS)
    cluster: str | None = Field(None, description="a column's name")
    totals: dict[str, dict[str, Total]] = Field({}, description="a table such as { sex = { F = 510, M = 490 } }")
    columns: dict[str, Any] = Field({}, description=TABLE)
    rules: dict[str, Any] = Field({}, description=TABLE)


class RelatedSection(OneTableSection):
    key: list[str] | None = Field(None, description="a list of columns")
    links: list[Any] | None = Field(None, description='a list such as [{ columns = ["customer"], to = "customers" }]')
    owner: Names | None = Field(None, description='the columns of one foreign key, such as ["customer"]')
    public: bool | None = Field(None, description=FLAG)
    empty: bool | None = Field(None, description=FLAG)
    seen_columns: list[str] | None = Field(None, description="a list of columns")
    copy_rows: str = Field("", description=CONDITION)
    keep_target_rows: str = Field("", description=CONDITION)


class TopSection(OneTableSection):
    format: int = Field(FORMAT, ge=1, le=FORMAT, description=f"{FORMAT}; a higher number needs a newer tabtwin")
    person: Literal[False] | str | Names | None = Field(
        None, description="a column's name, a list of names, or false for each row"
    )
    public_definitions: bool = Field(False, description=FLAG)
    tables: dict[str, Any] = Field({}, description=TABLE)


def checked_schema(data: object, source: str) -> Schema:
    top = _section(TopSection, data, source)
    if top["tables"] and (top["columns"] or top["rules"] or top["order"] is not None):
        raise TabtwinError(f"In {source}, with [tables], each table has its own columns, rules and order.")
    tables = {name: _related(entries, f"{source}, table {name!r}") for name, entries in top["tables"].items()}
    schema = _one_table(top, source)
    design = joined([schema.design, *(renamed(one.own.design, add=f"{name}.") for name, one in tables.items())])
    tables = {name: replace(one, own=replace(one.own, design=Design())) for name, one in tables.items()}
    schema = replace(schema, tables=tables, design=design, public_definitions=top["public_definitions"])
    return with_person(schema, top["person"])


def _related(entries: object, source: str) -> TableSchema:
    table = _section(RelatedSection, entries, source)
    sections = [_section(LinkSection, link, f"{source}, links") for link in table["links"] or []]
    links = [Link(link["columns"], link["to"], link["at"]) for link in sections if not link["when"]]
    references = [_reference(link, source) for link in sections if link["when"]]
    if table["empty"] and (table["public"] or table["copy_rows"]):
        raise TabtwinError(f"In {source}, an empty table has no rows to copy. Remove one of the two settings.")
    return TableSchema(
        key=table["key"],
        links=links if links or table["links"] == [] else None,
        references=references,
        owner=table["owner"],
        public=bool(table["public"]),
        empty=bool(table["empty"]),
        is_stated=table["public"] is not None or table["empty"] is not None,
        seen_columns=table["seen_columns"],
        copy_rows=table["copy_rows"],
        keep_target_rows=table["keep_target_rows"],
        own=_one_table(table, source),
    )


def _reference(link: dict[str, Any], source: str) -> Reference:
    if len(link["columns"]) > 1 or len(link["at"]) > 1:
        raise TabtwinError(f"In {source}, a link with `when` has one column.")
    found = re.match(WHEN, link["when"])
    assert found
    when = found[1], found[2] or found[3] or found[4] or ""
    return Reference(column=link["columns"][0], to=link["to"], at="".join(link["at"]), when=when)


def _one_table(top: dict[str, Any], source: str) -> Schema:
    columns = {}
    for name, entries in top["columns"].items():
        settings = _section(ColumnSection, entries, f"{source}, column {name!r}")
        settings["bounds"] = settings["bounds"] and tuple(settings["bounds"])
        settings |= _label_bounds(settings, f"{source}, column {name!r}")
        if settings["value"] is not None:
            settings |= {"kind": "category", "values": [settings["value"]], "from_data": False}
            settings |= {"bounds": None, "split": None, "nullable": False}
        columns[inner_name(name)] = ColumnSchema(**settings)
    rules = _section(RulesSection, top["rules"], f"{source}, [rules]")
    place = f"{source}, [[rules.mappings]]"
    rules["mappings"] = [PublicMapping(**_section(MappingSection, entries, place)) for entries in rules["mappings"]]
    schema = Schema(columns, RuleChoices(**rules), max_rows=top["max_rows"], design=Design(totals=top["totals"]))
    return with_design(with_order(schema, top["order"]), top["weight"], top["strata"], top["cluster"])


def _label_bounds(settings: dict[str, Any], place: str) -> dict[str, Any]:
    """The column's own bounds, which serve the other labels, take in those of the listed ones."""
    own = {label: tuple(ends) for label, ends in settings["label_bounds"].items()}
    if bool(own) != bool(settings["bounds_by"]):
        raise TabtwinError(f"In {place}, bounds_by and label_bounds go together.")
    if not own:
        return {}
    ends = [end for pair in own.values() for end in pair]
    low, high = settings["bounds"] or (min(ends), max(ends))
    if isinstance(low, str) or min(ends) < low or max(ends) > high:
        raise TabtwinError(f"In {place}, label_bounds must be numbers within the column's bounds.")
    return {"label_bounds": own, "bounds": (low, high)}


def _section(kind: type[Section], entries: Any, place: str) -> dict[str, Any]:
    try:
        return dict(kind.model_validate(entries))
    except ValidationError as error:
        faults = error.errors()
    fault = next((one for one in faults if one["type"] == "extra_forbidden"), faults[0])  # a typo explains a lack
    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    if not fault["loc"]:
        raise TabtwinError(f"In {place}, a table of settings was expected.")
    key = str(fault["loc"][0])
    if key not in fields:
        raise TabtwinError(f"In {place}: {unknown('setting', key, fields)}")
    if key not in entries:
        needed = [name for name, field in fields.items() if field.is_required()]
        what = "link" if kind is LinkSection else "mapping"
        raise TabtwinError(f"In {place}, each {what} needs {', '.join(needed[:-1])} and {needed[-1]}.")
    raise TabtwinError(f"In {place}, {key} must be {fields[key].description}, not {str(entries[key])[:60]}.")
