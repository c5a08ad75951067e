"""A comparison of methods as plain data."""

from tabtwin.auditing.ranking import Candidate, recommended
from tabtwin.report.data.audit import findings_data, rows_data
from tabtwin.report.data.effects import analysis_data, effects_data
from tabtwin.report.data.fidelity import detection_data
from tabtwin.report.data.figures import Data, rounded
from tabtwin.report.data.privacy import membership_data
from tabtwin.report.data.utility import utility_data


def comparison_data(ranked: list[Candidate], skipped: dict[str, str]) -> Data:
    """`skipped` has the reason for each method that could not be run."""
    best = recommended(ranked)
    return {
        "recommended": best.name if best else None,
        "reason": _reason(best),
        "candidates": [_candidate(one) for one in ranked],
        "skipped": skipped,
        "rows": rows_data(ranked[0].results),
    }


def _candidate(candidate: Candidate) -> Data:
    results = candidate.results
    utility = utility_data(results.utility)
    return {
        "name": candidate.name,
        "method": candidate.method,
        "epsilon": candidate.epsilon,
        "verdict": candidate.grades.verdict,
        "detection_auc": rounded(detection_data(results.fidelity)),
        "ratio": rounded(utility["ratio"]),
        "lift_share": rounded(utility["lift_share"]),
        "effects_kept": rounded(effects_data(candidate.grades.utility.effects)["kept"]),
        "analyses": rounded([analysis_data(one) for one in candidate.grades.utility.analyses]),
        "membership_auc": rounded(membership_data(results.privacy)),
        "seconds": round(candidate.seconds, 2),
        "findings": findings_data(results, candidate.grades),
    }


def _reason(best: Candidate | None) -> str:
    if best is None:
        return "None is recommended: every one failed on privacy. Try the copula method, or a privacy budget."
    verdict = best.grades.verdict
    why = "of those with the best privacy verdict, it does best on utility and fidelity"
    if best.epsilon and verdict["utility"] == "pass":
        why = "it has the smallest budget that still passes on utility"
    cautions = [f"{layer} is {level!r}" for layer, level in verdict.items() if level != "pass"]
    care = f" Take care: its {', and its '.join(cautions)}." if cautions else ""
    return f"Recommended: {best.name}, since {why}.{care}"
