"""Computing a check's SQL on a frame. As in a database, a missing value gives a missing result, which passes."""

import datetime
import functools
import operator
import re
from collections.abc import Callable

import polars as pl
from sqlglot import exp

from tabtwin.constraints.dialects import DIALECTS
from tabtwin.constraints.expressions import parsed, simplified
from tabtwin.constraints.range_ends import range_between
from tabtwin.notations.composite.ranges import EMPTY, LOWER, SHAPE, UPPER
from tabtwin.tables.definitions import System
from tabtwin.tables.names import outer_name

BINARY: dict[type[exp.Expr], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    exp.And: operator.and_,
    exp.Or: operator.or_,
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.NullSafeEQ: pl.Expr.eq_missing,
    exp.NullSafeNEQ: pl.Expr.ne_missing,
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: lambda left, right: left.sign() * (left.abs() % right.abs()),
    exp.Nullif: lambda left, right: pl.when(left.ne_missing(right)).then(left),
    exp.Left: lambda text, length: text.cast(pl.String).str.head(length),
    exp.DPipe: lambda left, right: pl.concat_str(left, right),
}
UNARY: dict[type[exp.Expr], Callable[[pl.Expr], pl.Expr]] = {
    exp.Neg: operator.neg,
    exp.Not: lambda value: ~value.cast(pl.Boolean),
    exp.Abs: pl.Expr.abs,
    exp.Floor: pl.Expr.floor,
    exp.Ceil: pl.Expr.ceil,
    exp.Length: lambda value: value.cast(pl.String).str.len_chars().cast(pl.Int64),
    exp.Lower: lambda value: value.cast(pl.String).str.to_lowercase(),
    exp.Upper: lambda value: value.cast(pl.String).str.to_uppercase(),
    exp.Trim: lambda value: value.cast(pl.String).str.strip_chars(" "),
    exp.Date: lambda value: value.dt.date(),
    exp.TsOrDsToDate: lambda value: value.dt.date(),
    exp.Year: lambda value: value.dt.year(),
    exp.Month: lambda value: value.dt.month(),
}
RANGE_SHAPES = {"isempty": f"^{EMPTY}$", "lower_inf": "^.,", "upper_inf": ",.$", "lower_inc": r"^\[", "upper_inc": "]$"}
SAME_AS_KEY = (exp.Collate, exp.MD5, exp.SHA, exp.SHA2, exp.Unhex)  # equal where their argument is, once it is folded
PATTERNS = (exp.Like, exp.ILike, exp.Glob, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)
DIGITS = 9  # a database computes with decimals, so a float's last digits must not decide a comparison


class UnsupportedError(Exception):
    pass


@functools.lru_cache(maxsize=1_024)
def tree_of(sql: str, system: System) -> exp.Expr | None:
    tree = parsed(sql, system)
    return tree and simplified(tree)


def evaluated(sql: str, system: System, frame: pl.DataFrame, *, as_key: bool = False) -> pl.Series | None:
    """None for SQL that only the database can compute. A value `as_key` only tells which rows are equal."""
    tree = tree_of(sql, system)
    while as_key and isinstance(tree, SAME_AS_KEY):
        tree = tree.this.unnest()
    try:
        return None if tree is None else frame.with_columns(_Compiler(frame.schema, system).of(tree).alias("\0"))["\0"]
    except (UnsupportedError, pl.exceptions.PolarsError, ValueError, RecursionError):
        return None


def regex_of(node: exp.Expr, system: System) -> str:
    """One of the PATTERNS as a regular expression to search for."""
    if not node.expression.is_string:
        raise UnsupportedError
    text: str = node.expression.name
    dialect = DIALECTS[system]
    ignores_case = isinstance(node, exp.ILike | exp.RegexpILike) or dialect.ignores_case
    if isinstance(node, exp.Like | exp.ILike):
        ignores_case |= dialect.like_ignores_case
        pieces = re.findall(r"(?s)\\?." if dialect.like_has_escapes else "(?s).", text)
        text = "^" + "".join({"%": ".*", "_": "."}.get(one, pl.escape_regex(one[-1])) for one in pieces) + "$"
    elif isinstance(node, exp.Glob):
        pieces = re.findall(r"(?s)\[[^]]+\]|.", text)
        signs = {"*": ".*", "?": "."}
        text = "^" + "".join(signs.get(one, one if len(one) > 1 else pl.escape_regex(one)) for one in pieces) + "$"
    elif isinstance(node, exp.RegexpFullMatch):
        text = f"^(?:{text})$"
    return f"(?s{'i' * ignores_case}){text}"


class _Compiler:
    def __init__(self, schema: pl.Schema, system: System) -> None:
        self._schema = schema
        self._system = system

    def of(self, node: exp.Expr) -> pl.Expr:
        node = node.unnest()
        value = self._positive(node)
        return ~value if node.args.get("negate") else value

    def _positive(self, node: exp.Expr) -> pl.Expr:
        if isinstance(node, exp.Lower | exp.Upper) and self._dtype(self.of(node.this)) == pl.Struct:
            return self.of(node.this).struct[LOWER if isinstance(node, exp.Lower) else UPPER]
        if type(node) in BINARY:
            return self._binary(type(node), node.this, node.expression)
        if type(node) in UNARY and not node.expression:
            return UNARY[type(node)](self.of(node.this))
        if isinstance(node, PATTERNS):
            return self.of(node.this).cast(pl.String).str.contains(regex_of(node, self._system))
        match node:
            case exp.Column():
                return self._column(node.name)
            case exp.Literal():
                return pl.lit(node.name if node.is_string else int(node.name) if node.is_int else float(node.name))
            case exp.Null() | exp.Boolean():
                return pl.lit(node.to_py())
            case exp.Is():
                own = self.of(node.this)
                return (
                    own.is_null() if isinstance(node.expression, exp.Null) else own.eq_missing(self.of(node.expression))
                )
            case exp.In() if node.expressions:
                return pl.any_horizontal(self._binary(exp.EQ, node.this, one) for one in node.expressions)
            case exp.Between():
                low = self._binary(exp.GTE, node.this, node.args["low"])
                return low & self._binary(exp.LTE, node.this, node.args["high"])
            case exp.Case():
                return self._case(node)
            case exp.If():
                return self._case(exp.Case(ifs=[node.copy()], default=(node.args.get("false") or exp.Null()).copy()))
        return self._function(node)

    def _function(self, node: exp.Expr) -> pl.Expr:
        match node:
            case exp.Coalesce():
                return pl.coalesce(self.of(node.this), *(self._beside(one, node.this) for one in node.expressions))
            case exp.Concat():
                return pl.concat_str(map(self.of, node.expressions), ignore_nulls=bool(node.args.get("coalesce")))
            case exp.Substring() if node.args["start"].is_int and int(node.text("start")) > 0:
                length = self.of(node.args["length"]) if node.args.get("length") else None
                return self.of(node.this).cast(pl.String).str.slice(int(node.text("start")) - 1, length)
            case exp.Anonymous() if node.name.lower() in RANGE_SHAPES:
                return self.of(node.expressions[0]).struct[SHAPE].str.contains(RANGE_SHAPES[node.name.lower()])
            case exp.Anonymous() if node.name.lower().endswith("range") and len(node.expressions) in (2, 3):
                lower, upper, *bounds = node.expressions
                return range_between(self.of(lower), self.of(upper), bounds[0].name if bounds else "[)")
            case exp.Round():
                return self.of(node.this).round(int(node.text("decimals") or 0), "half_away_from_zero")
            case exp.Cast() if node.to.is_type("date"):
                return self.of(node.this).dt.date()
            case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):
                return self.of(node.this).cast(pl.Int64)
            case exp.CurrentTimestamp() | exp.CurrentDate():
                return pl.lit(datetime.datetime.now(datetime.UTC).replace(tzinfo=None))
            case exp.Anonymous() if node.name.lower() in ("num_nonnulls", "num_nulls"):
                is_counted = pl.Expr.is_null if node.name.lower() == "num_nulls" else pl.Expr.is_not_null
                return pl.sum_horizontal(is_counted(self.of(one)) for one in node.expressions)
        raise UnsupportedError

    def _column(self, name: str) -> pl.Expr:
        found = [one for one in self._schema if outer_name(one).lower() == name.lower()]
        if not found:
            if DIALECTS[self._system].reads_unknown_names_as_text:
                return pl.lit(name)
            raise UnsupportedError
        own = name if name in found else found[0]
        dtype = self._schema[own]
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            return pl.col(own).dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return pl.col(own).cast(pl.Float64) if dtype.is_decimal() else pl.col(own)

    def _dtype(self, value: pl.Expr) -> pl.DataType:
        return pl.LazyFrame(schema=self._schema).select(value).collect_schema().dtypes()[0]

    def _beside(self, node: exp.Expr, other: exp.Expr) -> pl.Expr:
        """A constant in quotes takes the type of what it meets."""
        node = node.unnest()
        dtype = self._dtype(self.of(other)) if node.is_string else pl.String()
        if dtype == pl.Time:
            return pl.lit(datetime.time.fromisoformat(node.name))
        if dtype.is_temporal():
            moment = datetime.datetime.fromisoformat(node.name)
            return pl.lit(moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment)
        return pl.lit(float(node.name)) if dtype.is_numeric() else self.of(node)

    def _binary(self, kind: type[exp.Expr], first: exp.Expr, second: exp.Expr) -> pl.Expr:
        sides = [self._beside(first, second), self._beside(second, first)]
        if kind in (exp.And, exp.Or):
            sides = [side.cast(pl.Boolean) for side in sides]
        elif issubclass(kind, exp.Predicate):
            dtypes = [self._dtype(side) for side in sides]
            if any(dtype.is_float() for dtype in dtypes) and any(one.find(exp.Binary) for one in (first, second)):
                sides = [side.cast(pl.Float64).round(DIGITS) for side in sides]
            elif (
                DIALECTS[self._system].ignores_case
                and kind in (exp.EQ, exp.NEQ)
                and dtypes == [pl.String, pl.String]
                and second.is_string
            ):
                sides = [side.str.to_lowercase() for side in sides]
        return BINARY[kind](*sides)

    def _case(self, node: exp.Case) -> pl.Expr:
        result = self.of(node.args.get("default") or exp.Null())
        for branch in reversed(node.args["ifs"]):
            condition = self._binary(exp.EQ, node.this, branch.this) if node.this else self.of(branch.this)
            result = pl.when(condition.cast(pl.Boolean)).then(self.of(branch.args["true"])).otherwise(result)
        return result
