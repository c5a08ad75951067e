"""Parsing the SQL of a check, a default or an index, and writing it in another dialect."""

import logging
from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from tabtwin.constraints.dialects import DIALECTS, SqlDialect
from tabtwin.tables.definitions import System

LONGEST = 100_000
# What means the same in every system.
PORTABLE = (
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Neg),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Is, exp.In, exp.Between, exp.Like, exp.Case, exp.If),
    *(exp.Add, exp.Sub, exp.Mul, exp.Mod, exp.Abs, exp.Coalesce, exp.Length, exp.Lower, exp.Upper, exp.Trim),
    *(exp.CurrentTimestamp, exp.CurrentDate),
)
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def parsed(sql: str, system: System) -> exp.Expr | None:
    try:
        trees = sqlglot.parse(f"({sql}\n)", read=system) if len(sql) <= LONGEST else []
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    return trees[0].unnest() if len(trees) == 1 and isinstance(trees[0], exp.Paren) else None


def simplified(tree: exp.Expr) -> exp.Expr:
    """Without the casts that a database adds when it stores an expression, and with IN for ANY and ALL."""
    tree = exp.Paren(this=tree.copy())
    for node in reversed(list(tree.dfs())):
        if isinstance(node, exp.Cast) and _is_added(node):
            node.replace(_uncast(node))
        elif isinstance(node, exp.Introducer):
            node.replace(node.expression)
        elif isinstance(node, exp.EQ | exp.NEQ) and (array := _quantified(node)):
            listed = exp.In(this=node.this, expressions=array.expressions)
            node.replace(listed if isinstance(node, exp.EQ) else exp.Not(this=exp.Paren(this=listed)))
    return tree.unnest()


def _is_added(cast: exp.Cast) -> bool:
    if isinstance(cast.this.unnest(), exp.Literal | exp.Array | exp.Null | exp.Neg):
        return not cast.to.is_type("interval")
    return cast.to.is_type(*exp.DataType.TEXT_TYPES, *exp.DataType.REAL_TYPES, "bpchar")


def _uncast(cast: exp.Cast) -> exp.Expr:
    inner: exp.Expr = cast.this
    bare = inner.unnest()
    if (
        bare.is_string
        and cast.to.is_type(*exp.DataType.NUMERIC_TYPES)
        and bare.name.lstrip("-").replace(".", "", 1).isdigit()
    ):
        return exp.Literal.number(bare.name)
    if bare.is_string and cast.to.is_type("boolean"):
        return exp.Boolean(this=bare.name.lower().startswith("t"))
    return bare if isinstance(bare, exp.Literal | exp.Column | exp.Array) else inner


def _quantified(node: exp.Expr) -> exp.Array | None:
    right = node.expression
    is_all = isinstance(right, exp.All) or (isinstance(right, exp.Anonymous) and right.name.lower() == "all")
    is_quantified = isinstance(right, exp.Any) if isinstance(node, exp.EQ) else is_all
    return right.find(exp.Array) if is_quantified else None


def conjuncts(tree: exp.Expr) -> list[exp.Expr]:
    tree = tree.unnest()
    return [*conjuncts(tree.this), *conjuncts(tree.expression)] if isinstance(tree, exp.And) else [tree]


def rewritten(sql: str, source: System, target: System, names: Sequence[str] = ()) -> str | None:
    """The expression in the target's SQL, or None if it may mean something else there."""
    if source == target:
        return sql
    tree = parsed(sql, source)
    if tree is None:
        return None
    tree = exp.Paren(this=simplified(tree))
    if not all(_is_portable(node, DIALECTS[source], DIALECTS[target]) for node in tree.walk()):
        return None
    by_lower = {name.lower(): name for name in names}
    for column in list(tree.find_all(exp.Column)):
        name = column.name if column.name in names else by_lower.get(column.name.lower())
        if name is None:
            return None
        column.replace(exp.column(name, quoted=True))
    for match in [] if DIALECTS[target].has_regex_like else list(tree.find_all(exp.RegexpLike)):
        place = exp.Anonymous(this="REGEXP_INSTR", expressions=[match.this, match.expression])
        match.replace(exp.Paren(this=exp.GT(this=place, expression=exp.Literal.number(0))))
    return str(tree.this.sql(target, comments=False))


def _is_portable(node: exp.Expr, source: SqlDialect, target: SqlDialect) -> bool:
    if isinstance(node, exp.Like):
        return not (source.like_ignores_case and any(map(str.isalpha, node.expression.name)))
    if isinstance(node, exp.Uuid | exp.RegexpLike):
        return target.has_regex and not source.ignores_case
    return isinstance(node, PORTABLE)
