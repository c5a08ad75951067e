"""A table's checks, taken apart into the terms that must each hold."""

from collections.abc import Iterator

from sqlglot import exp

from tabtwin.constraints.evaluation import tree_of
from tabtwin.constraints.expressions import conjuncts
from tabtwin.tables.definitions import ColumnDefinition, TableDefinition


def check_terms(definition: TableDefinition) -> Iterator[exp.Expr]:
    for check in definition.checks:
        tree = tree_of(check.sql, definition.system) if check.origin != "partitions" else None
        for term in conjuncts(tree) if tree else ():
            yield from conjuncts(_unless_empty(term))


def constants_of(definition: TableDefinition) -> list[float]:
    """The numbers at which a column may pass from allowed to refused: its type's limits and those in the checks."""
    trees = filter(None, (tree_of(check.sql, definition.system) for check in definition.checks))
    numbers = [float(one.name) for tree in trees for one in tree.find_all(exp.Literal) if one.is_number]
    limits = [limit for column in definition.columns for limit in column.type.limits or ()]
    return [*limits, *numbers, *(-number for number in numbers)]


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


def column_named(node: exp.Expr, definition: TableDefinition) -> str | None:
    node = node.unnest()
    found = [name for name in definition.names if isinstance(node, exp.Column) and name.lower() == node.name.lower()]
    return found[0] if len(found) == 1 else None


def plain_arguments(sql: str, definition: TableDefinition) -> list[ColumnDefinition]:
    """Those of a call's arguments that are bare columns."""
    tree = tree_of(sql, definition.system)
    names = [column_named(argument, definition) for argument in (tree.expressions if tree else ())]
    return [column for name in names if name and (column := definition.column(name))]


def listed_values(definition: TableDefinition, column: ColumnDefinition) -> list[str]:
    for term in check_terms(definition):
        is_list = (
            isinstance(term, exp.In)
            and not term.args.get("negate")
            and column_named(term.this, definition) == column.name
        )
        # In MySQL the list may be in another letter case than the values.
        if (
            is_list
            and all(one.is_string for one in term.expressions)
            and not column.collation.endswith(("_ci", "NOCASE"))
        ):
            return list(dict.fromkeys(one.name for one in term.expressions))
    return []
