"""A survey's design: how it is declared, placed among the tables, and proposed."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tabtwin.arguments import argument, is_command_line
from tabtwin.errors import TabtwinError, unknown
from tabtwin.public_types import Names
from tabtwin.schema.spec import ColumnSchema, Design, Kind, Schema, implied_kind
from tabtwin.tables.table import Layout, Table, split_names

ROLES = ("weight", "strata", "cluster")
KINDS: dict[str, tuple[Kind, ...]] = {
    "weight": ("number", "integer"),
    "strata": ("category", "boolean"),
    "cluster": ("identifier",),
}
# Alone, `weight` is a body's, and `cluster` a segment's.
SURE_HEADERS = {
    "weight": r"wgt|^wt[a-z]{2}|(per|hh|fin|final|svy)_?wt$|(hh|household|^p|person|samp\w*|survey|final)[_ ]?weight",
    "strata": r"strat(a|um)|stra$",
    "cluster": r"psu([_ ]?(id|no|code))?$",
}
LIKELY_HEADERS = {"weight": r"^(wt|weights?)$", "strata": r"^strat$", "cluster": r"^cluster([_ ]?(id|no|code))?$"}


def with_design(schema: Schema, weight: Names | None, strata: Names | None, cluster: Names | None) -> Schema:
    """The schema with the design that these arguments declare."""
    given = {role: names for role, names in zip(ROLES, (weight, strata, cluster), strict=True) if names is not None}
    for role, names in given.items():
        if not isinstance(names, str | list | tuple):
            raise TabtwinError(f"{argument(role)} takes a column's name, not {names!r}.")
    own = {role: split_names(given[role]) if role in given else getattr(schema.design, role) for role in ROLES}
    return replace(schema, design=Design(**own, totals=schema.design.totals))


def renamed(design: Design, add: str = "", remove: str = "") -> Design:
    """With a table's name before each column's, or without."""
    roles = {role: [add + name.removeprefix(remove) for name in getattr(design, role)] for role in ROLES}
    return Design(**roles, totals={add + name.removeprefix(remove): own for name, own in design.totals.items()})


def joined(designs: list[Design]) -> Design:
    roles = {role: [name for one in designs for name in getattr(one, role)] for role in ROLES}
    return Design(**roles, totals={name: own for one in designs for name, own in one.totals.items()})


def placed(design: Design, layouts: Mapping[str, Layout]) -> dict[str, Design]:
    """Each table's part of it, with the columns named as the table names them."""
    places = {name: _place(name, layouts) for name in [*design.columns, *design.totals]}
    if design.totals and not design.weight:
        raise TabtwinError(f"Totals need a weight to calibrate. Give {argument('weight')}.")
    designs = {}
    for table in dict.fromkeys(table for table, _ in places.values()):
        own = {name: column for name, (home, column) in places.items() if home == table}
        roles = {role: [own[name] for name in getattr(design, role) if name in own] for role in ROLES}
        designs[table] = part = Design(
            **roles, totals={own[one]: design.totals[one] for one in own & design.totals.keys()}
        )
        if len(part.weight) > 1 or len(design.cluster) > 1:
            raise TabtwinError("A table has one weight, and a survey one cluster. Give any other the kind drop.")
        if len(set(part.columns)) < len(part.columns):
            raise TabtwinError("The weight, the strata and the cluster must be different columns.")
    return designs


def placed_in_table(design: Design, layout: Layout) -> Design:
    return placed(design, {"": layout}).get("", Design())


def _place(name: str, layouts: Mapping[str, Layout]) -> tuple[str, str]:
    if len(layouts) == 1:
        [(table, layout)] = layouts.items()
        return table, layout.name_of(name)
    known = {(table, column.name) for table, layout in layouts.items() for column in layout.columns}
    found = [place for place in known if ".".join(place) == name] or [place for place in known if place[1] == name]
    if len(found) > 1:
        raise TabtwinError(f"Several tables have a column {name!r}. Name it as TABLE.COLUMN.")
    if not found:
        raise unknown("column", name, sorted(map(".".join, known)))
    return found[0]


def with_design_columns(table: Table, declared: Schema) -> Schema:
    """With the design named as the table names it, and with the kinds that its columns must have."""
    design = placed_in_table(declared.design, table.layout)
    for name in design.weight:
        cells = table.frame[name]
        codes = declared.columns.get(name, ColumnSchema()).missing
        if not cells.dtype.is_numeric() or any(one not in codes for one in cells.filter(cells < 0).unique()):
            raise TabtwinError(f"The weight {name!r} must be a number, and none may be below 0.")
    kinds = {name: "integer" for name in design.weight if table.frame[name].dtype.is_integer()}
    return _with_kinds(replace(declared, design=design), kinds)


def with_public_design(declared: Schema) -> Schema:
    """Under a budget."""
    if declared.design.cluster:
        raise TabtwinError(
            "Under a budget, the likeness within clusters is not measured, and intervals from the twin would be too "
            f"narrow. Leave out {argument('cluster')}, and give that column the kind drop."
        )
    return declared if declared.tables else _with_kinds(declared, {})


def _with_kinds(schema: Schema, kinds: Mapping[str, str]) -> Schema:
    columns = dict(schema.columns)
    person = schema.person.columns if schema.person and schema.person.declared else []
    for role in ROLES:
        for name in getattr(schema.design, role):
            own = columns.get(name, ColumnSchema())
            if name in person:
                raise TabtwinError(f"{name!r} names the person, so it cannot be the {role}.")
            if own.from_data and implied_kind(own) not in KINDS[role]:
                own = ColumnSchema(missing=own.missing)
            if implied_kind(own) not in (*KINDS[role], "drop", None):
                raise TabtwinError(f"{name!r} is the {role}, so its kind must be {KINDS[role][0]}. Correct the schema.")
            usual: Kind = "integer" if name in kinds else KINDS[role][0]
            columns[name] = replace(own, kind=own.kind or usual)
    for name in schema.design.totals:
        own = columns.get(name, ColumnSchema())
        columns[name] = replace(own, kind=implied_kind(own) or "category")
    # Calibration changes the weights, so no rule on them would hold.
    off = [name for name in schema.design.weight if columns[name].kind != "drop" and name not in schema.rules.off]
    return replace(schema, columns=columns, rules=replace(schema.rules, off=[*schema.rules.off, *off]))


def proposal(layouts: Mapping[str, Layout]) -> str | None:
    """The options for the columns whose headers are those of a survey's design."""
    headers = {
        name if len(layouts) == 1 else f"{table}.{name}": name.lower()
        for table, layout in layouts.items()
        for name in layout.whole_names()
    }

    def matching(pattern: str) -> list[str]:
        return [name for name, header in headers.items() if re.search(pattern, header)]

    found = {role: matching(SURE_HEADERS[role]) for role in ROLES}
    if not any(found.values()):
        return None
    found = {role: own or matching(LIKELY_HEADERS[role]) for role, own in found.items()}
    of_tables = {name.rpartition(".")[0]: name for name in reversed(found["weight"])}
    taken = {role: own[:1] for role, own in found.items()} | {"weight": list(of_tables.values())[::-1]}
    options = (" " if is_command_line() else ", ").join(
        argument(role, ",".join(own)) for role, own in taken.items() if own
    )
    return f"This looks like a survey, but no design was declared, so none is kept. If it is one, give {options}."
