"""Reading an analysis such as `logit: died ~ age * sex`. The text is parsed by the grammar below, and never run.

analysis    = family ":" [factor "|"] outcome "~" (sum | "1")
outcome     = factor | name "=" value
sum         = crossing {"+" crossing}
crossing    = interaction {"*" interaction}
interaction = atom {":" atom}
atom        = factor | "(" sum ")"
factor      = name | ("C" | "log") "(" name ")" | "I(" name ("^" | "**") "2)"
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn, cast, get_args

from tabtwin.errors import TabtwinError, unknown
from tabtwin.tables.names import inner_name

Family = Literal["ols", "logit", "poisson", "cox", "mixed", "km"]
FAMILIES = get_args(Family)
NAME = r"`(?:[^`]|``)+`|[^\W\d][\w.]*"
TOKEN = re.compile(rf"""{NAME}|"[^"]*"|'[^']*'|-?[0-9.]+|\*\*|==|\S""")
MAX_LENGTH = 5_000
MAX_DEPTH = 10
MAX_TERMS = 200


class Factor(NamedTuple):
    column: str
    function: Literal["", "C", "log", "square"] = ""

    @property
    def title(self) -> str:
        """As statsmodels names it."""
        if self.function == "square":
            return f"I({self.column} ** 2)"
        return f"{self.function}({self.column})" if self.function else self.column


Term = tuple[Factor, ...]


@dataclass(frozen=True, kw_only=True)
class ModelFormula:
    text: str
    family: Family
    outcome: Factor
    event: str | None  # the outcome's value that counts as 1
    duration: Factor | None  # for Cox and Kaplan-Meier
    terms: list[Term]

    @property
    def columns(self) -> list[str]:
        factors = [self.duration, self.outcome, *(factor for term in self.terms for factor in term)]
        return list(dict.fromkeys(factor.column for factor in factors if factor))


def parse_formula(text: str, columns: Collection[str] | None = None) -> ModelFormula:
    """With no `columns`, any name is accepted."""
    try:
        if len(text) > MAX_LENGTH:
            raise TabtwinError(f"It is longer than {MAX_LENGTH:,} characters.")
        return _FormulaParser(text.strip(), columns).formula()
    except TabtwinError as error:
        raise TabtwinError(f"The analysis {text[:200]!r} cannot be used. {error}") from None


class _FormulaParser:
    def __init__(self, text: str, columns: Collection[str] | None) -> None:
        self.text = text
        self.columns = columns
        self.tokens: list[str] = TOKEN.findall(text)[::-1]

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead] if len(self.tokens) > ahead else ""

    def accept(self, *options: str) -> bool:
        return self.peek() in options and bool(self.tokens.pop())

    def expect(self, *options: str) -> None:
        if not self.accept(*options):
            self.fail(" or ".join(options))

    def fail(self, wanted: str) -> NoReturn:
        hint = " Put a name with spaces or signs in `backticks`." if self.tokens else ""
        raise TabtwinError(f"Expected {wanted}, but found {self.peek() or 'the end'}.{hint}")

    def formula(self) -> ModelFormula:
        family = self.peek().lower()
        if family not in FAMILIES or self.peek(1) != ":":
            raise TabtwinError(f"Begin it with one of {', '.join(FAMILIES)} and a colon, as in 'ols: y ~ a + b'.")
        del self.tokens[-2:]
        duration = None
        if family in ("cox", "km"):
            duration = self.factor()
            if not self.accept("|"):
                raise TabtwinError(f"It needs a time and an event, as in '{family}: days | died ~ arm'.")
        outcome = self.factor()
        event = self.value() if self.accept("=", "==") else None
        self.expect("~")
        terms = [] if family == "km" and self.accept("1") else self.sum(0)
        if self.tokens:
            self.fail("+, *, : or the end")
        if any(factor.column == outcome.column for term in terms for factor in term):
            raise TabtwinError(f"{outcome.column!r} stands on both sides.")
        return ModelFormula(
            text=self.text,
            family=cast(Family, family),
            outcome=outcome,
            event=event,
            duration=duration,
            terms=sorted(terms, key=len),
        )

    def value(self) -> str:
        if self.peek() in ("", "~"):
            self.fail("a value")
        token = self.tokens.pop()
        return token[1:-1] if token[0] in "'\"" else token

    def sum(self, depth: int) -> list[Term]:
        terms = self.crossing(depth)
        while self.accept("+"):
            terms = _distinct(terms + self.crossing(depth))
        return terms

    def crossing(self, depth: int) -> list[Term]:
        terms = self.interaction(depth)
        while self.accept("*"):
            others = self.interaction(depth)
            terms = _distinct(terms + others + _products(terms, others))
        return terms

    def interaction(self, depth: int) -> list[Term]:
        terms = self.atom(depth)
        while self.accept(":"):
            terms = _distinct(_products(terms, self.atom(depth)))
        return terms

    def atom(self, depth: int) -> list[Term]:
        if not self.accept("("):
            return [(self.factor(),)]
        if depth == MAX_DEPTH:
            raise TabtwinError(f"It nests more than {MAX_DEPTH} deep.")
        terms = self.sum(depth + 1)
        self.expect(")")
        return terms

    def factor(self) -> Factor:
        if self.peek(1) != "(":
            return Factor(self.name())
        function = self.peek().removeprefix("np.")
        if function not in ("C", "log", "I"):
            raise TabtwinError(f"It knows C(x), log(x) and I(x^2), but not {self.peek()}(...).")
        del self.tokens[-2:]
        name = self.name()
        if function == "I":
            self.expect("^", "**")
            self.expect("2")
        self.expect(")")
        return Factor(name, "square" if function == "I" else "C" if function == "C" else "log")

    def name(self) -> str:
        if not re.fullmatch(NAME, self.peek()):
            self.fail("a column's name")
        token = self.tokens.pop()
        name = inner_name(token[1:-1].replace("``", "`")) if token[0] == "`" else token
        if self.columns is not None and name not in self.columns:
            raise unknown("column", name, self.columns)
        return name


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return [tuple(dict.fromkeys(first + second)) for first in left for second in right]


def _distinct(terms: list[Term]) -> list[Term]:
    by_factors: dict[frozenset[Factor], Term] = {}
    for term in terms:
        by_factors.setdefault(frozenset(term), term)
    if len(by_factors) > MAX_TERMS:
        raise TabtwinError(f"It has more than {MAX_TERMS} terms.")
    return list(by_factors.values())
