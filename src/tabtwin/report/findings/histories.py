"""The findings on histories. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.histories.grading import HistoryFidelityGrades, HistoryPrivacyGrades
from tabtwin.auditing.histories.measuring import HistoryResults
from tabtwin.auditing.levels import worst
from tabtwin.errors import listing
from tabtwin.report.findings.advice import CLOSER
from tabtwin.report.findings.fidelity import broken_rules, detected
from tabtwin.report.findings.finding import Finding
from tabtwin.report.findings.privacy import HOLDOUT_SEEN, leak


def history_fidelity_findings(results: HistoryResults | None, grades: HistoryFidelityGrades) -> Iterator[Finding]:
    yield Finding(
        "unlinked",
        grades.unlinked,
        "Real people have several rows each, but the twin's rows are not linked into histories.",
        CLOSER,
    )
    if results is None or results.checks is None:
        return
    for one in grades.counts:
        yield Finding(
            "lengths",
            one.level,
            f"The distribution of the {one.result.name} is {one.result.twin.value:.0%} off.",
            CLOSER,
        )
    flagged = [one.result for one in grades.persistence if one.level != "pass"]
    names = [f"{one.column} ({one.twin:.2f} against {one.real:.2f})" for one in flagged]
    yield Finding(
        "persistence",
        worst(*(one.level for one in grades.persistence)),
        f"A row follows the one before it otherwise than in real histories: {listing(names, 3)}.",
        CLOSER,
    )
    yield broken_rules(grades.rules, "rules that the real histories keep")
    likeness = results.checks.likeness
    yield Finding("people detector", grades.people, detected(likeness.people, "people"), CLOSER)
    yield Finding("steps detector", grades.steps, detected(likeness.steps, "steps"), CLOSER)


def history_privacy_findings(results: HistoryResults | None, grades: HistoryPrivacyGrades) -> Iterator[Finding]:
    if results is None or results.checks is None:
        return
    copies = results.checks.copies
    searches = [("the histories", copies.whole, grades.whole), ("runs of the rows", copies.runs, grades.runs)]
    for what, copied, level in searches[: 1 if grades.whole == "fail" else 2]:
        rates = f"{copied.rate:.1%}, against {copied.control_rate:.1%} of held-out ones"
        yield leak(what, level, f"The twin has near copies of {what} of {copied.caught:,} training people ({rates}).")
    people = f"{copies.whole.caught:,} training and {copies.whole.control:,} held-out people"
    yield leak(
        "holdout copies", grades.held_out, f"The twin has near copies of the histories of {people}, {HOLDOUT_SEEN}."
    )
    if isinstance(auc := results.checks.membership.everyone.auc, Estimate):
        text = f"From a whole history, an attacker can tell who was in the real table (AUC {auc.value:.2f})."
        yield leak("membership of histories", grades.membership, text)
