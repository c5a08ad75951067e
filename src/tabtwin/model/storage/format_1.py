"""From format 1 to format 2, on plain data.

Format 1 was a tree of objects that each had its class's name under "type". The names below are that format's, and stay
as they are when the code's change.
"""

from dataclasses import dataclass, field
from typing import Any

from tabtwin.validation import adapter

# The types that stand among alternatives, and the "form" that now tells each apart.
FORMS = {
    "LabelCodec": "labels",
    "NumberCodec": "number",
    "TimeCodec": "time",
    "PresenceCodec": "invented",
    "Numbered": "numbered",
    "Patterned": "patterned",
    "Pooled": "pooled",
    "NumberSpelling": "number",
    "DateSpelling": "date",
    "BooleanSpelling": "boolean",
    "Lookup": "lookup",
    "Order": "order",
    "Cap": "cap",
    "Formula": "formula",
    "Implied": "implied",
}
RENAMED_KEYS = {
    "Spelling": {"form": "notation"},
    "Calendar": {"has_clock": "has_time_of_day"},
    "Link": {"trend": "residual_weights", "raw_knots": "calibration"},
    "Detail": {"bumps": "basis_size", "spread": "deviation", "unit": "log_unit", "log_spread": "log_deviation"},
    "Network": {"entry": "input_weights", "middle": "hidden_weights", "exit": "output_weights"},
    "Linear": {"parts": "classes"},
    "Adsgan": {"feeder": "input_chain"},
    "ProductMixture": {"conditional": "target_model"},
    "Binagg": {"slots": "fields"},
    "Slot": {"ruler": "domain"},
}
PARTS = {"periods": "period", "weekday": "weekday", "clock": "time_of_day"}
Entry = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Layout:
    columns: list[Entry]
    library: str
    dialect: Entry
    sheet: str


@dataclass(frozen=True, kw_only=True)
class _State:
    rules: list[Entry]
    release: float


@dataclass(frozen=True, kw_only=True)
class _Step:
    column: str
    fixed: Entry | None
    orders: list[Entry]
    states: list[_State]
    as_gap: bool
    modelled: bool
    caps: list[Entry] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Chain:
    links: list[Entry]
    details: list[Entry]


@dataclass(frozen=True, kw_only=True)
class _Model:
    method: str
    rows: int
    target: str | None
    layout: _Layout
    columns: dict[str, Entry]
    rules: Entry
    steps: list[_Step]
    calendars: list[Entry]
    marginals: dict[str, Entry]
    variables: list[str]
    generator: Entry | None
    settings: dict[str, str]
    suppressed: list[str]
    guarantee: Entry | None
    person: Entry | None = None


def from_format_1(document: Entry) -> Entry:
    (model,) = adapter(list[_Model]).validate_python([_renamed(document["model"])])
    layout = model.layout
    return {
        "format": 2,
        "method": {"name": model.method, "settings": model.settings},
        "rows": model.rows,
        "target": model.target,
        "person": model.person,
        "privacy": model.guarantee,
        "suppressed": model.suppressed,
        "source": {"library": layout.library, "dialect": layout.dialect, "sheet": layout.sheet},
        "columns": [_column(model, entry) for entry in layout.columns],
        "rules": model.rules,
        "variables": _variables(model),
        "generator": model.generator,
    }


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if not isinstance(kind, str):  # keyed by columns, of which one may be called "type"
        return {key: _renamed(item) for key, item in value.items()}
    keys = RENAMED_KEYS.get(kind, {})
    entry = {keys.get(key, key): _renamed(item) for key, item in value.items() if key != "type"}
    if kind == "Chain":
        chain = adapter(_Chain).validate_python(entry)
        pairs = zip(chain.links, chain.details, strict=True)
        return {"conditionals": [link | {"encoding": detail} for link, detail in pairs]}
    return {"form": FORMS[kind], **entry} if kind in FORMS else entry


def _column(model: _Model, layout: Entry) -> Entry:
    name = str(layout["name"])
    column = dict(model.columns[name])
    column["coding"] = column.pop("codec")
    steps = [step for step in model.steps if step.column == name]
    column["role"] = "modelled" if all(step.modelled for step in steps) else "computed"
    column["redraw_chances"] = [state.release for step in steps for state in step.states]
    for calendar in model.calendars:
        if calendar["name"] == name:
            column["calendar"] = {key: item for key, item in calendar.items() if key != "name"}
    return layout | column


def _variables(model: _Model) -> list[Entry]:
    """A marginal's key was its column's name, or that with a NUL and a suffix."""
    differences = {step.column for step in model.steps if step.as_gap}
    others = [key for key in model.marginals if key not in model.variables]
    entries = []
    for key in [*model.variables, *others]:
        column, _, suffix = key.rpartition("\0")
        if key in model.columns:
            column = key
            part = "difference" if key in differences else "value"
        elif suffix != "own":
            part = PARTS[suffix]
        elif column in differences:
            part = "value"
        else:
            continue  # a formula's result had its marginal twice
        is_generated = key in model.variables
        entries.append({"column": column, "part": part, "generated": is_generated, "marginal": model.marginals[key]})
    return entries
