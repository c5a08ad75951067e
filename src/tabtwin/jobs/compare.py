"""`compare`: several methods or budgets on one split, and a recommendation."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tabtwin.auditing.estimates import SEVERITY, Figures
from tabtwin.errors import TabtwinError, TabtwinWarning, warn
from tabtwin.jobs.audit import title_for
from tabtwin.jobs.splitting import Split
from tabtwin.jobs.synth import Wish, audit_sample
from tabtwin.methods.protocol import Progress, silent
from tabtwin.methods.registry import PRIVATE_SETTINGS
from tabtwin.model.entry import FitPlan
from tabtwin.model.model import settled_seed
from tabtwin.report.results import Comparison
from tabtwin.schema.people import PersonArgument
from tabtwin.tables.table import ReadOptions

USUAL_METHODS = ("chain", "copula", "gaussian", "independent", "kmsi")


def compare(
    data: object,
    methods: Sequence[str] | None = None,
    *,
    target: object = None,
    schema: object = None,
    person: PersonArgument = None,
    epsilon: float | Sequence[float] = (),
    delta: float | None = None,
    mu: float | Sequence[float] = (),
    domain_from_data: bool = False,
    holdout_share: float = 0.2,
    seed: int | None = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Fit and audit each method on the same split. A private method is run once for each budget given."""
    budgets = [{key: value} for key, given in (("epsilon", epsilon), ("mu", mu)) for value in _listed(given)]
    chosen = (
        [methods]
        if isinstance(methods, str)
        else list(dict.fromkeys(methods or (["marginals"] if budgets else USUAL_METHODS)))
    )
    mixed = any(method in PRIVATE_SETTINGS for method in chosen)
    common = {"schema": schema, "person": person, "target": target, "seed": settled_seed(seed)}
    plans = {}
    for method in chosen:
        for budget in budgets if budgets and (method in PRIVATE_SETTINGS or not mixed) else [{}]:
            private = {"delta": delta, "domain_from_data": domain_from_data, **budget} if budget else {}
            name = " ".join([method, *(f"{key}={value}" for key, value in budget.items())])
            plans[name] = FitPlan.checked(method=method, **common, **private)  # type: ignore[arg-type]
    split = Split.of(
        data, max(plans.values(), key=lambda plan: plan.budget is not None), reading or ReadOptions(), holdout_share
    )
    candidates = []
    skipped = {}
    rows = {}
    for name, plan in plans.items():
        progress(f"Fitting and auditing {name}")
        try:
            figures, seconds = _run(split, plan, name)
        except TabtwinError as error:
            skipped[name] = str(error)
            continue
        rows = figures["rows"]
        candidates.append(_candidate(name, plan, figures, seconds))
    if not candidates:
        raise TabtwinError(next(iter(skipped.values())))
    candidates.sort(key=_rank)
    recommended, reason = recommend(candidates)
    result = {"recommended": recommended, "reason": reason, "candidates": candidates, "skipped": skipped, "rows": rows}
    return Comparison(result, title_for("Methods compared on", split.everyone.table).replace("a synthetic", "one"))


def _listed(given: float | Sequence[float] | None) -> list[float]:
    return [] if given is None else list(given) if isinstance(given, Sequence) else [given]


def _run(split: Split, plan: FitPlan, name: str) -> tuple[Figures, float]:
    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always", category=TabtwinWarning) as caught:
        sample = Wish(split.train.frame.height).sample(split.fit(plan), plan.seed)
        rows = pl.concat(sample.frames())
    seconds = time.perf_counter() - start
    for message in dict.fromkeys(str(one.message) for one in caught):
        warn(f"{name}: {message}")
    return audit_sample(split, sample, rows, replace(plan, progress=silent)), seconds


def _candidate(name: str, plan: FitPlan, figures: Figures, seconds: float) -> Figures:
    return {
        "name": name,
        "method": plan.method,
        "epsilon": plan.budget.epsilon if plan.budget else None,
        "verdict": figures["verdict"],
        "detection_auc": figures["fidelity"]["detection_auc"],
        "ratio": figures["utility"]["ratio"],
        "lift_share": figures["utility"]["lift_share"],
        "membership_auc": figures["privacy"]["membership_auc"],
        "seconds": round(seconds, 2),
        "findings": figures["findings"],
    }


def _rank(candidate: Figures) -> tuple[float, ...]:
    """Privacy first, then utility, the smaller budget if it serves, fidelity, and at last the figures."""
    fidelity, utility, privacy = (
        SEVERITY.index(candidate["verdict"][layer]) for layer in ("fidelity", "utility", "privacy")
    )
    quality = min(candidate["lift_share"]["value"] or 0, 1) - (candidate["detection_auc"]["value"] or 0.5)
    budget = (candidate["epsilon"] or 0) if utility == 0 else 0
    return privacy, utility, budget, fidelity, -quality


def recommend(ranked: list[Figures]) -> tuple[str | None, str]:
    allowed = [one for one in ranked if one["verdict"]["privacy"] != "fail"]
    if not allowed:
        return None, "None is recommended: every one failed on privacy. Try the copula method, or a privacy budget."
    best = allowed[0]
    if best["epsilon"] and best["verdict"]["utility"] == "pass":
        reason = "it has the smallest budget that still passes on utility"
    else:
        reason = "of those with the best privacy verdict, it does best on utility and fidelity"
    cautions = [f"{layer} is {level!r}" for layer, level in best["verdict"].items() if level != "pass"]
    return best["name"], f"Recommended: {best['name']}, since {reason}." + (
        f" Take care: its {', and its '.join(cautions)}." if cautions else ""
    )
