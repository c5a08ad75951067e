"""The verdicts in plain sentences."""

import textwrap
from typing import Any

from tabtwin.report.data.figures import Data

LAYERS = ("fidelity", "utility", "privacy")
QUESTIONS = {
    "fidelity": "Does it look like the real table?",
    "utility": "Does it do the same job?",
    "privacy": "Does it give anyone away?",
}
ANSWERS = {
    "fidelity": {
        "pass": "Yes. Its columns, and the relations between them, are close to the real ones.",
        "warn": "Mostly, but it differs from the real table in ways that may matter to you.",
        "fail": "No. It differs from the real table in ways that would mislead an analysis.",
        "inconclusive": "These rows are not enough to say.",
    },
    "utility": {
        "pass": "Yes. A model trained on it predicts about as well as one from real rows, and finds like effects.",
        "warn": "Partly. A model trained on it predicts clearly worse, or finds other effects.",
        "fail": "No. A model trained on it loses much of what real rows would teach.",
        "inconclusive": "These rows are not enough to say.",
    },
    "privacy": {
        "pass": "None of our attacks found a leak. That is evidence, and no guarantee.",
        "warn": "Perhaps. There are signs that it remembers some of the real rows.",
        "fail": "Yes. It exposes people in the real table. Do not hand it out.",
        "inconclusive": "The attacks could not be run with enough power. Do not take this as safe.",
    },
}


def number(value: float | None, style: str = ".3f") -> str:
    return "n/a" if value is None else format(value, style)


def headline(audit: Data, layer: str) -> str:
    figures: dict[str, Any] = audit[layer]
    if layer == "utility":
        if figures["tstr"]["value"] is None:
            return "not measured"
        ratio = figures["ratio"]["value"]
        scores = f"{figures['metric']} {number(figures['tstr']['value'])} against {number(figures['trtr']['value'])}"
        if figures["target"] is None:
            targets = ", ".join(task["target"] for task in figures["tasks"])
            return f"TSTR ratio {number(ratio)} (no --target, so the mean over {targets})"
        return f"TSTR ratio {number(ratio)} for {figures['target']} ({scores} from real rows)"
    key, title = (
        ("detection_auc", "detector AUC") if layer == "fidelity" else ("membership_auc", "membership attack AUC")
    )
    value = figures[key]
    if value["value"] is None:
        return f"{title} not measured: {value['reason']}"
    whole = audit.get("histories", {}).get("people_auc" if layer == "fidelity" else key, {}).get("value")
    if whole is not None:
        return f"{title} {value['value']:.3f} on rows, {whole:.3f} on whole people (fresh real ones get about 0.5)"
    return (
        f"{title} {value['value']:.3f} ({value['low']:.2f} to {value['high']:.2f}; a fresh real sample gets about 0.5)"
    )


def analysis_summary(analysis: Data) -> str:
    if analysis["failure"]:
        return "could not be fitted"
    overlap = number(analysis["overlap"], ".0%")
    return f"{analysis['agreeing']} of {analysis['effects']} terms agree, intervals overlap {overlap}"


def analysis_line(analysis: Data) -> str:
    return f"Analysis  {analysis['verdict'].upper():<5} {analysis_summary(analysis)}: {analysis['analysis']}"


def decision(audit: Data) -> str:
    """May I use it, and may I hand it out?"""
    verdict = audit["verdict"]
    quality = {verdict["fidelity"], verdict["utility"]}
    if "fail" in quality:
        use = "Do not use this twin in place of the real table."
    elif "warn" in quality:
        use = "You can use this twin with care: see the warnings."
    elif "inconclusive" in quality:
        use = "The audit could not fully judge this twin's quality."
    else:
        use = "You can use this twin in place of the real table, for work like that tested."
    sharing = {
        "pass": "The attacks found no leak, which is evidence and no guarantee.",
        "warn": "Do not hand it out before you have weighed the privacy warnings.",
        "fail": "Do not hand it out.",
        "inconclusive": "The audit cannot say whether it is safe to hand out.",
    }
    return f"{use} {sharing[verdict['privacy']]}"


def verdict_lines(audit: Data, width: int = 110, most_findings: int = 3) -> list[str]:
    lines = []
    for layer in LAYERS:
        lines.append(f"{layer.title():<9} {audit['verdict'][layer].upper():<5} {headline(audit, layer)}")
        findings = audit["findings"][layer]
        texts = [finding["text"] for finding in findings[:most_findings]]
        texts += [f"And {len(findings) - most_findings} more in the report."] * (len(findings) > most_findings)
        for text in texts:
            lines += textwrap.wrap(text, width, initial_indent=" " * 10 + "- ", subsequent_indent=" " * 12)
    lines += map(analysis_line, audit["analyses"])
    return [*lines, *textwrap.wrap(decision(audit), width)]
