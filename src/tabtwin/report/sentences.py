"""The verdicts in plain sentences."""

import textwrap
from typing import Any

from tabtwin.auditing.levels import worst
from tabtwin.report.data.figures import Data

LAYERS = ("fidelity", "utility", "privacy")
MOST_PASTED = 4  # lines on the screen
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
TESTING_QUESTION = "Will an application run on it?"
TESTING_ANSWERS = {
    "pass": "It should. It has the real sizes, and keeps the keys, the constraints and the facts that were found.",
    "warn": "Mostly, but it breaks facts on which your application may rely.",
    "fail": "Not reliably. It breaks keys, sizes or facts that the real data keeps.",
    "inconclusive": "These rows are not enough to say.",
}
USES = {
    "analysis": {
        "pass": "You can use this twin in place of the real data, for work like that tested",
        "warn": "You can use this twin with care: see the warnings",
        "fail": "Do not use this twin in place of the real data",
        "inconclusive": "The audit could not fully judge this twin's quality",
    },
    "testing": {
        "pass": "You can test an application on this twin",
        "warn": "You can test an application on this twin, but for what the warnings name",
        "fail": "An application may not run on this twin",
        "inconclusive": "The audit could not tell whether an application will run on this twin",
    },
}
QUALITIES = {
    "pass": "No fault was found in its quality",
    "warn": "Its quality has warnings",
    "fail": "Its quality fails",
    "inconclusive": "Its quality could not be fully judged",
}
CAUTIONS = {
    "warn": "Keep this twin as you keep the real data until you have weighed the privacy warnings",
    "fail": "Keep this twin as you keep the real data, since it exposes people. Do not hand it out",
    "inconclusive": "Keep this twin as you keep the real data, since the audit cannot say whether it is safe",
}


def question(audit: Data, layer: str) -> tuple[str, str]:
    """With its answer."""
    level = audit["verdict"][layer]
    if layer == "fidelity" and audit["purpose"] == "testing":
        return TESTING_QUESTION, TESTING_ANSWERS[level]
    return QUESTIONS[layer], ANSWERS[layer][level]


def number(value: float | None, style: str = ".3f") -> str:
    return "n/a" if value is None else format(value, style)


def headline(audit: Data, layer: str) -> str:
    """What decided a layer's verdict: its worst finding or, where there is none, its main figure."""
    if findings := audit["findings"][layer]:
        return str(findings[0]["text"])
    if layer != "fidelity":
        return _main_figure(audit, layer)
    facts = f"all {len(audit['facts']):,} facts hold"
    return facts if audit["purpose"] == "testing" else f"{_main_figure(audit, layer)}; {facts}"


def _main_figure(audit: Data, layer: str) -> str:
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
    """May I use it, and may I hand it out? While privacy is open, nothing invites anyone to use it."""
    verdict = audit["verdict"]
    purpose = audit["purpose"]
    quality = verdict["fidelity"] if purpose == "testing" else worst(verdict["fidelity"], verdict["utility"])
    if verdict["privacy"] != "pass":
        return f"{CAUTIONS[verdict['privacy']]}. {QUALITIES[quality]}."
    return f"{USES[purpose][quality]}. The attacks found no leak, which is evidence and no guarantee."


def verdict_lines(audit: Data, width: int = 110, most_findings: int = 3) -> list[str]:
    def wrapped(text: str, start: str) -> list[str]:
        return textwrap.wrap(text, width, initial_indent=start, subsequent_indent=" " * 12, break_on_hyphens=False)

    lines = []
    for layer in LAYERS:
        findings = audit["findings"][layer]
        start = f"{layer.title():<9} {audit['verdict'][layer].upper():<5} "
        if layer == "utility" and audit["purpose"] == "testing":
            lines.append(f"{start}This does not count for testing. For analysis, give --purpose analysis.")
            continue
        lines += [] if findings else [start + headline(audit, layer)]
        for place, finding in enumerate(findings[:most_findings]):
            lines += wrapped(finding["text"], " " * 10 + "- " if place else start)
            pasted = finding["advice"].replace(finding["schema"], "\n" + finding["schema"], bool(finding["schema"]))
            lines += [" " * 12 + line.rstrip() for line in pasted.splitlines()[:MOST_PASTED]]
        lines += [" " * 10 + f"- And {len(findings) - most_findings} more in the report."] * (
            len(findings) > most_findings
        )
    lines += map(analysis_line, audit["analyses"])
    return [*lines, *textwrap.wrap(decision(audit), width)]
