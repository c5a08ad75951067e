"""The checks of a database that a schema can say too: lists of values, bounds, orders and formulas."""

import datetime
import math
from collections.abc import Iterator, Mapping

from sqlglot import exp

from tabtwin.schema.rule_names import in_rule
from tabtwin.schema.spec import INVENTED, QUANTITIES, ColumnSchema
from tabtwin.tables.constraints.definitions import NUMBERS, ColumnDefinition, TableDefinition
from tabtwin.tables.constraints.evaluation import tree_of
from tabtwin.tables.constraints.expressions import conjuncts
from tabtwin.tables.dtypes import Scalar
from tabtwin.tables.names import inner_name

COMPARISONS: dict[type, str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}  # SQL's division of whole numbers rounds


def _terms(definition: TableDefinition) -> Iterator[exp.Expr]:
    for check in definition.checks:
        tree = tree_of(check.sql, definition.system) if check.origin != "partitions" else None
        for term in conjuncts(tree) if tree else ():
            yield from conjuncts(_unless_empty(term))


def _unless_empty(term: exp.Expr) -> exp.Expr:
    """`a IS NULL OR a > b` says no more than `a > b`, which an empty value passes anyway."""
    if not isinstance(term, exp.Or):
        return term
    options = [one.unnest() for one in term.flatten()]
    tests = [
        one
        for one in options
        if isinstance(one, exp.Is) and isinstance(one.expression, exp.Null) and not one.args.get("negate")
    ]
    rest = [one for one in options if one not in tests]
    is_implied = len(rest) == 1 and all(test.this in list(rest[0].find_all(exp.Column)) for test in tests)
    return rest[0] if is_implied else term


def _comparisons(definition: TableDefinition) -> Iterator[tuple[str, str, exp.Expr]]:
    """A column's name, a sign, and what it is compared with."""
    for term in _terms(definition):
        if isinstance(term, exp.Between):
            sides = [(term.this, ">=", term.args["low"]), (term.this, "<=", term.args["high"])]
        else:
            sides = [(term.this, COMPARISONS[type(term)], term.expression)] if type(term) in COMPARISONS else []
        for left, sign, right in sides:
            if name := _name(left, definition):
                yield name, sign, right.unnest()
            elif name := _name(right, definition):
                yield name, MIRRORED[sign], left.unnest()


def _name(node: exp.Expr, definition: TableDefinition) -> str | None:
    node = node.unnest()
    found = [name for name in definition.names if isinstance(node, exp.Column) and name.lower() == node.name.lower()]
    return found[0] if len(found) == 1 else None


def listed_values(definition: TableDefinition, column: ColumnDefinition) -> list[Scalar]:
    for term in _terms(definition):
        is_list = (
            isinstance(term, exp.In) and not term.args.get("negate") and _name(term.this, definition) == column.name
        )
        # In MySQL the list may be in another letter case than the values.
        if (
            is_list
            and all(one.is_string for one in term.expressions)
            and not column.collation.endswith(("_ci", "NOCASE"))
        ):
            return list(dict.fromkeys(one.name for one in term.expressions))
    return []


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
        second = _name(other, definition)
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
    name = _name(node, definition)
    return str(node.to_py()) if node.is_number else in_rule(name) if name in numbers else None
