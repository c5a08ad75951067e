"""A survey's weighted estimates as plain data, and what is found in them."""

from collections.abc import Iterator
from dataclasses import replace

from tabtwin.auditing.estimates import Z
from tabtwin.auditing.surveys import SurveyResults, WeightedPair
from tabtwin.errors import listing
from tabtwin.report.data.figures import Data, rounded
from tabtwin.report.findings.advice import Making
from tabtwin.report.findings.finding import Finding, not_passed


def with_surveys(audit: Data, surveys: list[SurveyResults], making: Making, *, is_lone: bool) -> Data:
    if not surveys:
        return audit
    found = [
        finding
        for one in surveys
        for finding in not_passed(_findings(one), making if is_lone else replace(making, table=one.table))
    ]
    findings = audit["findings"] | {"utility": [*found, *audit["findings"]["utility"]]}
    return audit | {"findings": findings, "surveys": [rounded(_survey(one)) for one in surveys]}


def _survey(results: SurveyResults) -> Data:
    effects = results.design_effects
    return {
        "table": results.table,
        "weight": next(iter(results.design.weight), None),
        "strata": results.design.strata,
        "cluster": next(iter(results.design.cluster), None),
        "verdict": results.level,
        "design_effects": effects and dict(zip(("real", "twin"), effects, strict=True)),
        "estimates": [
            _pair(pair) | {"verdict": level} for pair, level in zip(results.pairs, results.levels, strict=True)
        ],
    }


def _pair(pair: WeightedPair) -> Data:
    return {
        "title": pair.title,
        "is_total": pair.is_total,
        "real": pair.real,
        "real_interval": [pair.real - Z * pair.real_error, pair.real + Z * pair.real_error],
        "real_design_effect": pair.real_effect,
        "twin": pair.twin,
        "twin_interval": [pair.twin - Z * pair.twin_error, pair.twin + Z * pair.twin_error],
        "twin_design_effect": pair.twin_effect,
    }


def _findings(results: SurveyResults) -> Iterator[Finding]:
    if results.failure:
        yield Finding("weighted", "fail", f"The twin gives no weighted estimate. {results.failure}")
    off = [pair for pair, level in zip(results.pairs, results.levels, strict=True) if level != "pass"]
    if off := sorted(off, key=lambda pair: -abs(pair.twin - pair.real) / pair.scale):
        shown = [f"{pair.title} is {pair.twin:,.4g} against {pair.real:,.4g}" for pair in off]
        text = f"{len(off)} of {len(results.pairs)} weighted estimates differ: {listing(shown, 2, separator='; ')}."
        yield Finding("weighted", results.level, text, columns=list(dict.fromkeys(pair.column for pair in off)))
    if unlike := results.unlike_effects:
        worst = unlike[0]
        text = (
            f"The twin's intervals are too {'narrow' if worst.twin_effect < worst.real_effect else 'wide'}. "
            f"{worst.title} has a design effect of {worst.twin_effect:.1f}, against {worst.real_effect:.1f}."
        )
        yield Finding("design effects", "warn", text, columns=list(dict.fromkeys(pair.column for pair in unlike)))
