"""The audit of free text as plain data, and what is found in it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import replace

from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.prose import REPLAYED_RUN, ProseResults
from tabtwin.report.data.figures import Data, figure_data, rounded
from tabtwin.report.findings import advice
from tabtwin.report.findings.advice import Making
from tabtwin.report.findings.finding import Finding, not_passed


def with_prose(audit: Data, columns: list[ProseResults], making: Making, *, is_lone: bool) -> Data:
    if not columns:
        return audit
    findings = {layer: list(own) for layer, own in audit["findings"].items()}
    for one in columns:
        for layer, finding in _findings(one):
            findings[layer] += not_passed([finding], making if is_lone else replace(making, table=one.table))
    # A twin that gives anyone away may have real text anywhere.
    is_safe = not any(one["level"] == "fail" for one in findings["privacy"])
    return audit | {"findings": findings, "prose": [rounded(_prose(one, with_samples=is_safe)) for one in columns]}


def _prose(results: ProseResults, *, with_samples: bool) -> Data:
    classifier = results.classifier
    return {
        "table": results.table,
        "column": results.column,
        "verdict": results.level,
        "lengths": dict(zip(("real", "twin"), results.lengths, strict=True)) | {"verdict": results.length_level},
        "forms": dict(zip(("real", "twin"), results.forms, strict=True)),
        "words": [{"word": word, "real": real, "twin": twin} for word, real, twin in results.words],
        "detector": figure_data(results.detector) | {"verdict": results.detector_level},
        "classifier": classifier
        and dataclasses.asdict(classifier) | {"kept": classifier.kept, "verdict": classifier.level},
        "replay": figure_data(results.replay) | {"verdict": results.replay_level},
        "samples": results.samples if with_samples else [],
    }


def _findings(results: ProseResults) -> Iterator[tuple[str, Finding]]:
    name = results.column
    real, twin = (" to ".join(f"{one:,.0f}" for one in own[::2]) for own in results.lengths)
    text = f"Most texts of {name} have {twin} letters, and the real ones {real}."
    yield "fidelity", Finding("text lengths", results.length_level, text, columns=[name])
    if isinstance(results.detector, Estimate):
        text = f"The words of {name} tell its texts from real ones, with an AUC of {results.detector.value:.2f}."
        yield "fidelity", Finding("text detector", results.detector_level, text, [advice.learned_text(name)], [name])
    if classifier := results.classifier:
        text = (
            f"A classifier that reads {classifier.target} from {name} keeps {max(classifier.kept, 0):.0%} of its lift "
            "when it learns from the twin."
        )
        yield "utility", Finding("text classifier", classifier.level, text, [advice.learned_text(name)], [name])
    text = (
        f"{results.replay.value:.0%} of the texts of {name} have a run of {REPLAYED_RUN} words that one real person "
        f"alone has. Of fresh people's texts, {results.replay.baseline:.0%} do."
    )
    yield "privacy", Finding("replay", results.replay_level, text, [advice.kind([name], "text")], [name])
