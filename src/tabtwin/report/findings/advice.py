"""What to paste to mend a finding: a flag, or a line of a schema. Where nothing would, there is no advice."""

import json
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tabtwin.tables.names import outer_name

FROM_REAL_ROWS = ("kmsi", "adsgan")  # the methods that may stay close to single rows


@dataclass(frozen=True, kw_only=True)
class Making:
    """What is known of how the twin was made, so that no advice repeats it or contradicts it."""

    method: str | None = None  # None for another tool's twin
    epsilon: float | None = None
    table: str | None = None  # of several
    person: tuple[str, ...] = ()  # the columns of a lone table that were taken for it
    prose: tuple[tuple[str | None, str], ...] = ()  # the tables and columns whose text was learned


@dataclass(frozen=True, kw_only=True)
class Paste:
    flags: str = ""
    schema: str = ""
    condition: str = ""  # under which it is the right thing to do

    @property
    def text(self) -> str:
        what = f"give {self.flags}" if self.flags else f"put in a schema: {self.schema}"
        return f"{self.condition}, {what}" if self.condition else what[0].upper() + what[1:]


Advice = Callable[[Making], Paste | None]


def flag(name: str, value: str | None = None, *, condition: str = "", more: str = "") -> Advice:
    words = [f"--{name}", *([] if value is None else [shlex.quote(outer_name(value))]), more]
    return lambda making: None if making.table else Paste(flags=" ".join(filter(None, words)), condition=condition)


def setting(lines: dict[tuple[str, ...], str], condition: str = "") -> Advice:
    """Each of a table's dotted keys, with its value as TOML."""

    def paste(making: Making) -> Paste:
        start = ("tables", making.table) if making.table else ()
        keys = [".".join(map(_key, (*start, *key))) for key in lines]
        text = "\n".join(f"{key} = {value}" for key, value in zip(keys, lines.values(), strict=True))
        return Paste(schema=text, condition=condition)

    return paste


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(outer_name(name), ensure_ascii=False)


def kind(columns: Iterable[str], value: str, condition: str = "") -> Advice:
    return setting({("columns", name, "kind"): f'"{value}"' for name in columns}, condition)


def learned_text(column: str) -> Advice:
    def paste(making: Making) -> Paste | None:
        if making.epsilon or (making.table, column) in making.prose:
            return None
        name = ".".join(filter(None, [making.table, outer_name(column)]))
        return Paste(flags=f"--text {shlex.quote(name)}", condition="With `tabtwin synth`" * (making.method is None))

    return paste


def keep(rules: list[str]) -> Advice:
    return setting({("rules", "keep"): json.dumps(rules, ensure_ascii=False)}) if rules else lambda _: None


def chain(making: Making) -> Paste | None:
    if making.method == "chain" or making.epsilon or making.table:
        return None
    return Paste(flags="--method chain", condition="With `tabtwin synth`" * (making.method is None))


def histories(making: Making) -> Paste | None:
    """Only the default method draws a person's rows together."""
    return chain(making) if making.method and making.person else None


def without_real_rows(making: Making) -> Paste | None:
    return chain(making) if making.method in (None, *FROM_REAL_ROWS) else None


def smoother(making: Making) -> Paste | None:
    """A copula has too few parameters to remember a row."""
    is_chain = making.method == "chain" and not making.table and not making.person
    return Paste(flags="--method copula", condition="If a looser likeness will do") if is_chain else None


def less_noise(making: Making) -> Paste | None:
    if not making.epsilon:
        return None
    return Paste(flags=f"--epsilon {max(4 * making.epsilon, 1):.3g}", condition="If you can spend a larger budget")


def public(making: Making) -> Paste | None:
    if not making.table:
        return None
    return Paste(flags=f"--public {shlex.quote(making.table)}", condition="If that table is about nobody")


def person(key: str) -> Advice:
    declaring = flag("person", key, condition=f"If {outer_name(key)} names people or households")
    return for_single_rows(lambda making: None if making.epsilon else declaring(making))


def for_single_rows(advice: Advice) -> Advice:
    """It would drop or cut the rows of histories."""
    return lambda making: None if making.person else advice(making)


CLOSER = (chain, less_noise)
NO_COPIES = (without_real_rows, smoother)
