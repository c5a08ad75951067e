"""The checks of a database that a schema can say too: bounds, orders and formulas."""

import datetime
import math
from collections.abc import Iterator, Mapping

from sqlglot import exp

from tabtwin.constraints.terms import check_terms, column_named
from tabtwin.notations.dtypes import Scalar
from tabtwin.schema.rule_names import in_rule
from tabtwin.schema.spec import INVENTED, QUANTITIES, ColumnSchema
from tabtwin.tables.definitions import NUMBERS, ColumnDefinition, TableDefinition
from tabtwin.tables.names import inner_name

COMPARISONS: dict[type, str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}  # SQL's division of whole numbers rounds


def _comparisons(definition: TableDefinition) -> Iterator[tuple[str, str, exp.Expr]]:
    """A column's name, a sign, and what it is compared with."""
    for term in check_terms(definition):
        if isinstance(term, exp.Between):
            sides = [(term.this, ">=", term.args["low"]), (term.this, "<=", term.args["high"])]
        else:
            sides = [(term.this, COMPARISONS[type(term)], term.expression)] if type(term) in COMPARISONS else []
        for left, sign, right in sides:
            if name := column_named(left, definition):
                yield name, sign, right.unnest()
            elif name := column_named(right, definition):
                yield name, MIRRORED[sign], left.unnest()


def checked_bounds(definition: TableDefinition, column: ColumnDefinition) -> tuple[Scalar, Scalar] | None:
    """Only if both are given: a type's own limit would be a useless domain under a budget."""
    ends: dict[str, list[float]] = {">": [], "<": []}
    is_date = column.type.family == "date"
    step = 1 if column.type.family == "integer" or is_date else 10.0**-column.type.scale if column.type.precision else 0
    for name, sign, other in _comparisons(definition):
        value = _constant(other, is_date=is_date) if name == column.name and sign != "=" else None
        if value is not None and (is_date or column.type.family in NUMBERS):
            ends[sign[0]].append(value + {">": step, "<": -step}.get(sign, 0))
    if not (ends[">"] and ends["<"] and max(ends[">"]) <= min(ends["<"])):
        return None
    low = max(ends[">"])
    high = min(ends["<"])
    if is_date:
        return str(datetime.date.fromordinal(int(low))), str(datetime.date.fromordinal(int(high)))
    return (math.ceil(low), math.floor(high)) if column.type.family == "integer" else (round(low, 15), round(high, 15))


def _constant(node: exp.Expr, *, is_date: bool) -> float | None:
    try:
        if is_date:
            return datetime.date.fromisoformat(node.name).toordinal() if node.is_string else None
        return float(node.to_py()) if node.is_number else None
    except ValueError:
        return None


def rule_texts(definition: TableDefinition, columns: Mapping[str, ColumnSchema]) -> Iterator[str]:
    kinds = {name: columns[inner_name(name)].kind for name in definition.names if inner_name(name) in columns}
    families = {one.name: one.type.family for one in definition.columns if kinds.get(one.name) in QUANTITIES}
    numbers = [name for name, family in families.items() if family in NUMBERS and kinds[name] != "datetime"]
    for name, sign, other in _comparisons(definition):
        second = column_named(other, definition)
        if second in families and name in families and second != name and sign != "=":
            if (kinds[name] == "datetime") == (kinds[second] == "datetime") and families[name] == families[second]:
                yield f"{in_rule(name)} {sign} {in_rule(second)}"
        elif name in numbers and other.find(exp.Column):
            formula = _formula(other, definition, [one for one in numbers if one != name])
            yield from [f"{in_rule(name)} {sign} {formula}"] * bool(formula)
    for index in definition.unique:
        is_drawn = all(name in kinds and kinds[name] not in INVENTED for name in index.columns)
        if index.is_plain_unique and len(index.columns) > 1 and is_drawn:
            yield f"unique({', '.join(map(in_rule, index.columns))})"


def _formula(node: exp.Expr, definition: TableDefinition, numbers: list[str]) -> str | None:
    node = node.unnest()
    if type(node) in ARITHMETIC:
        sides = [(one.unnest(), _formula(one, definition, numbers)) for one in (node.this, node.expression)]
        texts = [f"({text})" if isinstance(one, exp.Add | exp.Sub) else text for one, text in sides if text]
        return f" {ARITHMETIC[type(node)]} ".join(texts) if len(texts) == 2 else None
    name = column_named(node, definition)
    return str(node.to_py()) if node.is_number else in_rule(name) if name in numbers else None
