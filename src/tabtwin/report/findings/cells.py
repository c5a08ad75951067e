"""The findings of the checks on the raw cells: broken facts, holders' own values, tokens and shares."""

from tabtwin.auditing.facts.columns import LEAST_COMMON_NUMBERS
from tabtwin.auditing.facts.fact import Fact
from tabtwin.auditing.facts.mining import Cause
from tabtwin.auditing.levels import Level
from tabtwin.auditing.privacy.holders import OwnValues
from tabtwin.auditing.privacy.tokens import DEFINITION, RealTokens, TokenKind
from tabtwin.auditing.utility.shares import ShareGap
from tabtwin.errors import listing
from tabtwin.report.findings import advice
from tabtwin.report.findings.advice import Advice
from tabtwin.report.findings.finding import Finding

IN_GROUPS = ("count", "sequence")  # facts about the rows of one key, which is their first column
TOKENS: dict[TokenKind, str] = {
    "contact": "e-mail address(es), phone, account or IP number(s)",
    "secret": "secret(s) or long random token(s)",
    "code": "opaque code(s)",
    "login": "login(s) or key(s) of people",
    "words": "run(s) of words that only one or two people have",
}


def fact_finding(cause: Cause) -> Finding:
    fact = cause.first.result
    text = fact.text
    columns = list(dict.fromkeys(name for one in (fact, *cause.others) for name in one.columns))
    if cause.others:
        more = columns[len(fact.columns) :]
        text += f" With it, {len(cause.others):,} more fact(s) break{f', about {listing(more, 8)}' * bool(more)}."
    mending = _mending(fact, cause.others) + [advice.person(one) for one in fact.columns[:1] if fact.kind in IN_GROUPS]
    return Finding(f"fact: {fact.kind}", cause.first.level, text, mending, columns)


def _mending(fact: Fact, others: list[Fact]) -> list[Advice]:
    if fact.kind == "foreign key":
        return [advice.setting({("links",): fact.rule})] if fact.rule else []
    if fact.kind == "values":
        return [advice.less_noise] + [advice.kind(fact.columns, "category")] * (fact.real >= LEAST_COMMON_NUMBERS)
    if fact.kind == "lookup":
        return [advice.public]
    if fact.kind in ("group sizes", "fixed within"):
        return [advice.histories, advice.person(fact.columns[0])]
    if fact.kind == "words":
        return [advice.learned_text(fact.columns[0]), advice.kind(fact.columns, "text", "If filler will do")]
    if fact.kind in ("together", "label"):
        return list(advice.CLOSER)
    # A rule holds in every row, so one with real exceptions cannot be declared.
    rules = [one.rule for one in (fact, *others) if one.rule and one.real == 1 and one.kind == fact.kind]
    return [advice.for_single_rows(advice.keep(rules[:1])) if fact.kind == "unique" else advice.keep(rules[:1])]


def own_values_finding(own: OwnValues, level: Level, *, is_shared: bool) -> Finding:
    text = (
        f"The twin has the own {listing(own.columns, 6)} of {own.found:,} of the {own.holders:,} real holders of "
        f"{own.key}; chance would give it {own.by_chance * own.holders:,.0f}."
    )
    mending = [advice.public] * (is_shared and not own.are_people) + [advice.kind(own.telling, "drop")]
    return Finding("own values", level, text, mending, own.columns)


def token_finding(tokens: RealTokens, level: Level) -> Finding:
    what = f"{tokens.found:,} real {TOKENS[tokens.kind]}"
    if tokens.is_public:
        return Finding("public tokens", level, f"It is public, but {tokens.column} holds {what}.", (), [tokens.column])
    if tokens.column == DEFINITION:
        return Finding("tokens", level, f"The table's definition holds {what}.")
    mending = [advice.kind([tokens.column], "identifier" if tokens.kind == "code" else "text")]
    return Finding("tokens", level, f"Column {tokens.column} holds {what}.", mending, [tokens.column])


def share_finding(gap: ShareGap, level: Level, more: int) -> Finding:
    text = (
        f"Of the real people with {gap.trait}, {gap.real[0]:.0%} have {gap.label}, against {gap.real[1]:.0%} of the "
        f"others. In the twin it is {gap.twin[0]:.0%} against {gap.twin[1]:.0%}."
    )
    return Finding(
        "shares", level, text + f" {more} more such gap(s) shrink too." * bool(more), advice.CLOSER, gap.columns
    )
