"""A comparison of methods as plain data, ranked by their audits."""

from dataclasses import dataclass

from tabtwin.auditing.levels import SEVERITY
from tabtwin.report.data.figures import Data


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    method: str
    epsilon: float | None
    seconds: float
    audit: Data


def comparison_data(candidates: list[Candidate], skipped: dict[str, str]) -> Data:
    """`skipped` has the reason for each method that could not be run."""
    ranked = sorted(map(_figures, candidates), key=_rank)
    best = next((one for one in ranked if one["verdict"]["privacy"] != "fail"), None)
    return {
        "recommended": best and best["name"],
        "reason": _reason(best),
        "candidates": ranked,
        "skipped": skipped,
        "rows": candidates[0].audit["rows"],
    }


def _figures(candidate: Candidate) -> Data:
    audit = candidate.audit
    utility = audit["utility"]
    return {
        "name": candidate.name,
        "method": candidate.method,
        "epsilon": candidate.epsilon,
        "verdict": audit["verdict"],
        "detection_auc": audit["fidelity"]["detection_auc"],
        "ratio": utility["ratio"],
        "lift_share": utility["lift_share"],
        "effects_kept": utility.get("effects", {}).get("kept"),
        "analyses": audit["analyses"],
        "membership_auc": audit["privacy"]["membership_auc"],
        "seconds": round(candidate.seconds, 2),
        "findings": audit["findings"],
    }


def _rank(figures: Data) -> tuple[float, ...]:
    """What leaks or is useless comes last. Then by privacy, utility, the smaller budget, fidelity and the figures."""
    severity = {layer: SEVERITY.index(level) for layer, level in figures["verdict"].items()}
    budget = figures["epsilon"] if figures["epsilon"] and severity["utility"] == 0 else 0
    quality = min(figures["lift_share"]["value"] or 0, 1) - (figures["detection_auc"]["value"] or 0.5)
    fails = [figures["verdict"][layer] == "fail" for layer in ("privacy", "utility")]
    return *fails, severity["privacy"], severity["utility"], budget, severity["fidelity"], -quality


def _reason(best: Data | None) -> str:
    if best is None:
        return "None is recommended: every one failed on privacy. Try the copula method, or a privacy budget."
    verdict = best["verdict"]
    why = "it has the best verdicts, with privacy first"
    if best["epsilon"] and verdict["utility"] == "pass":
        why = "it has the smallest budget that still passes on utility"
    cautions = [f"{layer} is {level!r}" for layer, level in verdict.items() if level != "pass"]
    care = f" Take care: its {', and its '.join(cautions)}." if cautions else ""
    return f"Recommended: {best['name']}, since {why}.{care}"
