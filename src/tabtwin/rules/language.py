"""Reading a declared rule. The text is parsed by the grammar below, and never run.

text       = rule ["in" number "% of rows"]
rule       = name ("->" | "!=" | "goes with") name | name compare name {compare name} | name ("=" | compare) sum
           | name "=" ("bands" | "curve") "(" name ")"
           | name "+" name {"+" name} "=" number | "unique" "(" name {"," name} ")"
           | name ("is empty" | "=" value) ["exactly"] "when" condition
           | ("once" | "at_most_once") "(" name "=" value ")" | "only_after" "(" name "=" value "," value ")"
condition  = test {"or" test}, all on one column
test       = name ("is empty" | "is filled" | ("=" | "!=" | compare) value | "in" "(" value {"," value} ")")
sum        = product {("+" | "-") product}
product    = power {("*" | "/") power}
power      = "-" power | factor ["^" power]
factor     = number | date in quotes | name | "(" sum ")" | function "(" sum ["," sum] ")"
name       = a column's name | ("previous" | "change") "(" a column's name ")" | "is_last" "(" ")"
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import NoReturn, cast

import numpy as np

from tabtwin.arrays import LARGEST_NUMBER
from tabtwin.columns.codecs import LabelCodec, NumberCodec, TimeCodec
from tabtwin.columns.column import Column
from tabtwin.columns.grid import Grid
from tabtwin.errors import TabtwinError, unknown
from tabtwin.notations.dtypes import Dtype
from tabtwin.rules import across
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.formulas import FUNCTIONS, UNARY, Name, Term
from tabtwin.rules.kinds import (
    DERIVED,
    Bands,
    Bound,
    Columns,
    Curve,
    Differs,
    Formula,
    Implied,
    Lookup,
    Mostly,
    Order,
    Rule,
    Sum,
    Unique,
    derived,
    pairs_of,
    quoted,
)
from tabtwin.rules.occurrences import FORMS, Form, Occurrence
from tabtwin.rules.rounding import is_numeric
from tabtwin.schema.rule_names import BARE_NAME
from tabtwin.schema.spec import INVENTED, LABELS
from tabtwin.tables.names import inner_name

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
DOTTED_NAME = rf"{BARE_NAME}(?:\.{BARE_NAME})?"  # as a parent's column is named
TOKEN = re.compile(rf"""`(?:[^`]|``)*`|"(?:[^"\\]|\\.)*"|'[^']*'|{NUMBER}|{DOTTED_NAME}|->|[<>!=]=|\S""")
COMPARISONS = ("<", "<=", ">", ">=")
SHARE = re.compile(r"\sin\s([0-9]{1,3}(?:\.[0-9]+)?)\s?%\sof\srows\s*$")
SUMMED = re.compile(r"\b(sum|count)\s*\(([^()]*)\)")
MAX_LENGTH = 20_000
MAX_DEPTH = 50


def parse_rule(text: str, columns: Columns) -> list[Rule]:
    """A chain such as a <= b <= c gives several rules. A lookup or a recoding comes back with no table yet."""
    with _about(text):
        plain, share = without_share(text)
        rules = _RuleParser(plain, columns).rules()
        return rules if share == 1 else [_mostly(rule, share) for rule in rules]


def parse_any(text: str, columns: Columns) -> Sequence[Rule | Occurrence]:
    """Also a rule on how often a label comes in a history."""
    with _about(text):
        parser = _RuleParser(text, columns)
        if parser.is_occurrence():
            return [parser.occurrence()]
    return parse_rule(text, columns)


@contextlib.contextmanager
def _about(text: str) -> Iterator[None]:
    try:
        if len(text) > MAX_LENGTH:
            raise TabtwinError(f"It is longer than {MAX_LENGTH:,} characters.")
        yield
    except TabtwinError as error:
        raise TabtwinError(f"The rule {text[:200]!r} cannot be used. {error}") from None


def without_share(text: str) -> tuple[str, float]:
    """A rule's own text, and the share of the rows that are to keep it."""
    found = SHARE.search(text)
    return (text[: found.start()], float(found[1]) / 100) if found else (text, 1.0)


def _mostly(rule: Rule, share: float) -> Mostly:
    if not 0 < share < 1:
        raise TabtwinError("A share of the rows must be above 0%, and at most 100%.")
    if not isinstance(rule, Formula | Lookup | Order) or spans_rows(rule.text):
        raise TabtwinError("Only a formula, a lookup or an order within one row can hold in a share of the rows.")
    return Mostly(rule=rule, share=share)


def is_total(text: str) -> bool:
    """Whether a rule adds up several rows."""
    return SUMMED.search(re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", "x", text[:MAX_LENGTH])) is not None


def spans_rows(text: str) -> bool:
    """Whether a rule is about a history, and not about one row."""
    pairs = itertools.pairwise(TOKEN.findall(text[:MAX_LENGTH]))
    return is_total(text) or any(word in (*across.FUNCTIONS, *FORMS) and following == "(" for word, following in pairs)


def names_of_unique(text: str, columns: Columns) -> list[str]:
    """The columns of a `unique` rule; none for any other."""
    parser = _RuleParser(text, columns)
    return [column.name for column in parser.listed()] if parser.is_unique() else []


def show_value(column: Column, value: float) -> str:
    return json.dumps(column.codec.show(value), ensure_ascii=False)


def show_state(column: Column, value: float) -> str:
    return f"{quoted(column.name)} {'is empty' if np.isnan(value) else '= ' + show_value(column, value)}"


class _RuleParser:
    def __init__(self, text: str, columns: Columns) -> None:
        self.text = text.strip()
        self.columns = columns
        self.tokens: list[str] = TOKEN.findall(text)[::-1]

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead] if len(self.tokens) > ahead else ""

    def accept(self, *options: str) -> str:
        return self.tokens.pop() if self.peek() in options else ""

    def expect(self, *options: str) -> str:
        return self.accept(*options) or self.fail(" or ".join(options))

    def fail(self, wanted: str) -> NoReturn:
        hint = " Put a name with spaces or signs in `backticks`." if self.tokens else ""
        raise TabtwinError(f"Expected {wanted}, but found {self.peek() or 'the end'}.{hint}")

    def rules(self) -> list[Rule]:
        if self.is_occurrence():
            raise TabtwinError(f"{self.peek()}() needs histories: a person with several rows.")
        rules = self.unique() if self.is_unique() else self.about(self.column())
        if self.tokens:
            self.fail("the end")
        if any(rule.column in rule.inputs for rule in rules):
            raise TabtwinError("A column cannot depend on itself.")
        return rules

    def about(self, column: Column) -> list[Rule]:
        if self.accept("->"):
            return [Lookup(self.text, self.column().name, column.name, np.zeros(0), np.zeros(0))]
        if self.peek() in COMPARISONS:
            after = 5 if self.is_derived(1) else 2
            is_chain = self.peek(after) in ("", *COMPARISONS) and not re.fullmatch(NUMBER, self.peek(1))
            return self.orders(column) if is_chain else [self.bound(column)]
        if self.accept("goes"):
            self.expect("with")
            return [pairs_of(column.name, self.column().name)]
        if self.accept("!="):
            return [self.differs(column, self.column())]
        if self.peek() == "+":
            return [self.fixed_sum(column)]
        if "when" in self.tokens:
            return [self.implied(column)]
        self.expect("=", "->", "<=")
        if self.peek() in ("bands", "curve") and self.peek(1) == "(":
            return [self.recoding(column)]
        return [Formula(self.text, self.quantity(column).name, self.sum(0))]

    def is_occurrence(self) -> bool:
        return self.peek() in FORMS and self.peek(1) == "("

    def occurrence(self) -> Occurrence:
        form = cast(Form, self.tokens.pop())
        self.expect("(")
        column = self.column()
        if column.kind not in LABELS or column.name.startswith(DERIVED):
            raise TabtwinError(f"{form}() takes a category, and {quoted(column.name)} is none.")
        self.expect("=")
        label = self.value(column)
        earlier = self.value(column) if form == "only_after" and self.expect(",") else None
        self.expect(")")
        if self.tokens:
            self.fail("the end")
        if earlier == label:
            raise TabtwinError("A label cannot come only after itself.")
        return Occurrence(form=form, text=self.text, column=column.name, label=label, earlier=earlier)

    def differs(self, column: Column, other: Column) -> Differs:
        if type(column.codec) is not type(other.codec) or column.kind in INVENTED:
            raise TabtwinError("Both sides of != must be labels, or numbers, or dates.")
        return Differs.of(column.name, other.name)

    def recoding(self, column: Column) -> Bands | Curve:
        function = self.tokens.pop()
        self.expect("(")
        source = self.quantity(self.column()).name
        self.expect(")")
        if spans_rows(self.text):
            raise TabtwinError(f"{function}() takes plain columns.")
        nothing = np.zeros(0)
        if function == "bands":
            return Bands(text=self.text, column=column.name, source=source, cuts=nothing, results=nothing)
        return Curve(text=self.text, column=self.quantity(column).name, source=source, knots=nothing, results=nothing)

    def is_unique(self) -> bool:
        return self.peek().lower() == "unique" and self.peek(1) == "("

    def is_derived(self, ahead: int = 0) -> bool:
        return self.peek(ahead) in across.FUNCTIONS and self.peek(ahead + 1) == "("

    def listed(self) -> list[Column]:
        del self.tokens[-2:]
        columns = [self.column()]
        while self.expect(",", ")") == ",":
            columns.append(self.column())
        return columns

    def unique(self) -> list[Rule]:
        columns = self.listed()
        if texts := [column.name for column in columns if column.kind in ("text", "prose")]:
            raise TabtwinError(f"Column {texts[0]!r} is free text, which becomes filler. Leave it out.")
        if any(column.kind == "identifier" for column in columns):
            return []  # an invented identifier is unique by itself
        return [Unique.of(list(dict.fromkeys(column.name for column in columns)))]

    def bound(self, column: Column) -> Bound:
        sign = self.expect(*COMPARISONS)
        name = self.quantity(column).name
        rule = Bound(text=self.text, column=name, terms=self.sum(0), upper=sign[0] == "<", strict=len(sign) == 1)
        if not rule.inputs and not name.startswith(DERIVED):
            raise TabtwinError("For a fixed limit, give the column `bounds`.")
        return rule

    def fixed_sum(self, first: Column) -> Sum:
        parts = [first]
        while self.expect("+", "=") == "+":
            parts.append(self.column())
        for part in parts:
            if not (part.is_flag or isinstance(part.codec, NumberCodec)):
                raise TabtwinError(f"Column {part.name!r} is a {part.kind}, not a number or a flag of 0 and 1.")
        sign = self.accept("-")
        if not re.fullmatch(NUMBER, self.peek()) or not float(self.peek()) < LARGEST_NUMBER:
            self.fail("a number")
        total = float(sign + self.tokens.pop())
        *others, last = parts
        return Sum(
            text=self.text,
            column=last.name,
            others=[part.name for part in others],
            total=total,
            signed=not last.is_flag,
        )

    def derived_column(self) -> Column:
        function = self.tokens.pop()
        self.expect("(")
        if function != "is_last" and self.is_derived():
            raise TabtwinError(f"{function}() takes a plain column.")
        name = derived(function, "" if function == "is_last" else self.column().name)
        self.expect(")")
        if name not in self.columns:
            raise TabtwinError(f"{function}() needs histories: a person with several rows.")
        return self.columns[name]

    def column(self) -> Column:
        if self.is_derived():
            return self.derived_column()
        token = self.peek()
        if not (re.fullmatch(DOTTED_NAME, token) or (len(token) > 1 and token[0] == "`")):
            self.fail("a column's name")
        name = inner_name(token[1:-1].replace("``", "`")) if token[0] == "`" else token
        if name not in self.columns:
            plain = [known for known in self.columns if not known.startswith(DERIVED)]
            raise TabtwinError(f"{unknown('column', name, plain)} Put a name with signs in `backticks`.")
        self.tokens.pop()
        return self.columns[name]

    def quantity(self, column: Column) -> Column:
        if column.grid is None:
            raise TabtwinError(f"Column {column.name!r} is a {column.kind}, not a number or a date.")
        return column

    def orders(self, left: Column) -> list[Rule]:
        rules: list[Rule] = []
        while sign := self.accept(*COMPARISONS):
            right = self.quantity(self.column())
            if type(self.quantity(left).codec) is not type(right.codec):
                raise TabtwinError("A date cannot be compared with a number.")
            lower, upper = (left, right) if sign[0] == "<" else (right, left)
            rules.append(Order.between(lower, upper, strict=len(sign) == 1))
            left = right
        return rules

    def implied(self, column: Column) -> Implied:
        if self.expect("is", "=") == "is":
            self.expect("empty")
            state = np.nan
        else:
            state = self.value(column)
        exact = bool(self.accept("exactly"))
        self.expect("when")
        source = self.column()
        when = self.test(source)
        while self.accept("or"):
            if self.column() is not source:
                raise TabtwinError("Both sides of `or` must be about one column; write two rules instead.")
            when |= self.test(source)
        return Implied(text=self.text, column=column.name, state=state, source=source.name, when=when, exact=exact)

    def test(self, column: Column) -> Allowed:
        sign = self.expect("is", "in", "=", "==", "!=", *COMPARISONS)
        if sign == "is":
            return (
                Allowed.of([np.nan]) if self.expect("empty", "filled") == "empty" else Allowed.between(-np.inf, np.inf)
            )
        if sign == "in":
            self.expect("(")
            values = [self.value(column)]
            while self.expect(",", ")") == ",":
                values.append(self.value(column))
            return Allowed.of(values)
        value = self.value(self.quantity(column) if sign in COMPARISONS else column)
        below = np.nextafter(value, -np.inf)
        above = np.nextafter(value, np.inf)
        if sign == "!=":
            return Allowed.between(-np.inf, below) | Allowed.between(above, np.inf) | Allowed.of([np.nan])
        ends = {"<": (-np.inf, below), "<=": (-np.inf, value), ">": (above, np.inf), ">=": (value, np.inf)}
        return Allowed.between(*ends.get(sign, (value, value)))

    def value(self, column: Column) -> float:
        sign = self.accept("-")
        token = self.peek()
        bare_label = isinstance(column.codec, LabelCodec) and re.fullmatch(BARE_NAME, token)
        if not (re.fullmatch(NUMBER, token) or bare_label or (len(token) > 1 and token[0] in "'\"")):
            self.fail("a number, or a value in quotes")
        self.tokens.pop()
        try:
            text = json.loads(token) if token[0] == '"' else token.strip("'")
        except ValueError:
            raise TabtwinError(f"The text {token} has a stray backslash or control character.") from None
        value = column.value_of(sign + text)
        if not abs(value) < LARGEST_NUMBER:
            raise TabtwinError(f"{token} is not a finite number.")
        return value

    def sum(self, depth: int) -> list[Term]:
        terms = self.product(depth)
        while sign := self.accept("+", "-"):
            terms += [*self.product(depth), sign]
        return terms

    def product(self, depth: int) -> list[Term]:
        terms = self.power(depth)
        while sign := self.accept("*", "/"):
            terms += [*self.power(depth), sign]
        return terms

    def power(self, depth: int) -> list[Term]:
        if depth > MAX_DEPTH:
            raise TabtwinError(f"It nests more than {MAX_DEPTH} deep.")
        if self.accept("-"):
            return [0.0, *self.power(depth + 1), "-"]
        terms = self.factor(depth)
        return [*terms, *self.power(depth + 1), "^"] if self.accept("^") else terms

    def factor(self, depth: int) -> list[Term]:
        if re.fullmatch(NUMBER, self.peek()):
            return [float(self.tokens.pop())]
        if len(self.peek()) > 1 and self.peek()[0] in "'\"":
            return [TimeCodec(Dtype("Datetime", unit="us"), Grid()).value_of(self.tokens.pop()[1:-1])]
        if self.accept("("):
            terms = self.sum(depth + 1)
        elif self.peek(1) == "(" and not self.is_derived():
            terms = self.call(depth)
        else:
            column = self.column()
            return [Name(column.name if is_numeric(column) else self.quantity(column).name)]
        self.expect(")")
        return terms

    def call(self, depth: int) -> list[Term]:
        function = self.expect(*FUNCTIONS, *UNARY)
        self.expect("(")
        terms = self.sum(depth + 1)
        if function in FUNCTIONS:
            self.expect(",")
            terms += self.sum(depth + 1)
        return [*terms, function]
