"""Parsing the SQL of a check, a default or an index, and writing it again.

A model file holds such texts, and may come from anyone. So none reaches a database as it stands: it is parsed, refused
unless it is one expression of built-in functions, and written from its tree.
"""

import logging
import re
from collections.abc import Iterable, Sequence

import sqlglot
from sqlglot import exp

from tabtwin.tables.constraints.definitions import Check, Index, System

LONGEST = 100_000
# Functions without side effects that sqlglot has no class for.
HARMLESS = re.compile(
    "(?i)all|cardinality|(clock|statement|transaction)_timestamp|date|datetime|isfinite|julianday|now|octet_length"
    "|jsonb?_(array_length|build_array|build_object|typeof|valid)|num_(non)?nulls|setweight|strftime|time|timezone"
    "|to_tsvector|unixepoch|uuidv[47]"
)
FORBIDDEN = (exp.Query, exp.Command, exp.DDL, exp.DML, exp.Table, exp.Placeholder, exp.Parameter, exp.PropertyEQ)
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


def columns_in(texts: Iterable[str], system: System, names: Sequence[str]) -> list[str]:
    by_lower = {name.lower(): name for name in names}
    trees = filter(None, (parsed(sql, system) for sql in texts))
    found = [column.name for tree in trees for column in tree.find_all(exp.Column, bfs=False)]
    return list(
        dict.fromkeys(one if one in names else by_lower[one.lower()] for one in found if one.lower() in by_lower)
    )


def check_of(name: str, sql: str, system: System, names: Sequence[str]) -> Check:
    return Check(name=name, sql=sql, columns=columns_in([sql], system, names))


def index_of(
    name: str, parts: list[str], where: str | None, *, unique: bool, system: System, names: list[str]
) -> Index:
    trees = [parsed(part, system) for part in parts]
    is_plain = where is None and all(isinstance(tree, exp.Column) for tree in trees)
    columns = columns_in([*parts, *filter(None, [where])], system, names)
    return Index(name=name, columns=columns, expressions=[] if is_plain else parts, unique=unique, where=where)


def renamed(sql: str, system: System, old: str, new: exp.Expr) -> str:
    """With another expression in a column's place, as a column takes that of a domain's VALUE."""
    tree = parsed(sql, system)
    if tree is None:
        return sql
    return tree.transform(lambda node: new.copy() if _is_column(node, old) else node).sql(system)


def _is_column(node: exp.Expr, name: str) -> bool:
    return isinstance(node, exp.Column) and node.name.lower() == name.lower()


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
    """The expression in the target's SQL; None if it is unsafe, or may mean something else there."""
    tree = parsed(sql, source)
    if tree is None or not all(map(_is_safe, tree.walk())):
        return None
    tree = exp.Paren(this=tree if source == target else simplified(tree))
    if source != target and not all(_is_portable(node, source, target) for node in tree.walk()):
        return None
    by_lower = {name.lower(): name for name in names}
    for column in list(tree.find_all(exp.Column)) if names else ():
        name = column.name if column.name in names else by_lower.get(column.name.lower())
        if name is None and not (source == "sqlite" and column.this.quoted):
            return None
        # SQLite takes an unknown name in double quotes for a text.
        column.replace(exp.column(name, quoted=True) if name else exp.Literal.string(column.name))
    for match in list(tree.find_all(exp.RegexpLike)) if target == "mysql" else ():  # MariaDB has no REGEXP_LIKE
        place = exp.Anonymous(this="REGEXP_INSTR", expressions=[match.this, match.expression])
        match.replace(exp.Paren(this=exp.GT(this=place, expression=exp.Literal.number(0))))
    return str(tree.this.sql(target, comments=False))


def _is_safe(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return bool(HARMLESS.fullmatch(node.name)) and not isinstance(node.parent, exp.Dot)
    return not isinstance(node, FORBIDDEN)


def _is_portable(node: exp.Expr, source: System, target: System) -> bool:
    if isinstance(node, exp.Like):  # two of the systems ignore letter case in it
        return source in ("postgres", "duckdb") or not any(map(str.isalpha, node.expression.name))
    if isinstance(node, exp.Uuid | exp.RegexpLike):
        return target != "sqlite" and source != "mysql"
    return isinstance(node, PORTABLE)


def rewritten_type(native: str, system: System) -> str | None:
    try:
        tree = sqlglot.parse_one(native[:LONGEST], read=system, into=exp.DataType)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    return str(tree.sql(system, comments=False)) if all(map(_is_safe, tree.walk())) else None
