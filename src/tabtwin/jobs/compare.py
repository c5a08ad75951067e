"""`compare`: several methods or budgets on one split, and a recommendation."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabtwin.analysis.running import checked_analyses
from tabtwin.arguments import argument
from tabtwin.auditing.grading import grade_audit
from tabtwin.auditing.ranking import Candidate, ranked
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget, check_cap
from tabtwin.dp.spending import check_unit
from tabtwin.errors import TabtwinError, TabtwinWarning, warn
from tabtwin.jobs.sources import input_marks
from tabtwin.jobs.splitting import Split, split_table
from tabtwin.jobs.trials import audit_sample
from tabtwin.linked.history_sampling import checked_sample
from tabtwin.methods.registry import PRIVATE_DEFAULT, is_private
from tabtwin.model.plan import FitPlan, settled_seed
from tabtwin.model.requests import Request
from tabtwin.progress import Progress, silent
from tabtwin.public_types import Analysis, Data, Label, OrderArgument, PersonArgument, SchemaSource
from tabtwin.public_types import Path as PathArgument
from tabtwin.report.data.comparison import comparison_data
from tabtwin.report.results import Comparison
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.table import ReadOptions

USUAL_METHODS = ("chain", "copula", "gaussian", "independent", "kmsi")


def compare(
    data: Data,
    methods: Sequence[str] | None = None,
    *,
    target: Label | None = None,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    analyses: Sequence[Analysis] = (),
    epsilon: float | Sequence[float] = (),
    delta: float | None = None,
    mu: float | Sequence[float] = (),
    max_rows: int | None = None,
    account: PathArgument | None = None,
    domain_from_data: bool = False,
    holdout_share: float = 0.2,
    seed: int | None = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Fit and audit several methods on the same split, and recommend one.

    Args:
        data: A frame, or a file's path.
        methods: By default "chain", "copula", "gaussian", "independent" and "kmsi" or, with a budget, "marginals".
        target: As for `fit`.
        schema: As for `fit`.
        person: As for `fit`.
        order: As for `fit`.
        analyses: As for `audit`.
        epsilon: Budgets. A private method is run once for each, and each run spends its own.
        delta: Goes with each `epsilon`.
        mu: Budgets in Gaussian DP.
        max_rows: As for `fit`.
        account: As for `fit`. It must be able to pay for all the runs.
        domain_from_data: As for `fit`.
        holdout_share: The share of the people to set aside.
        seed: As for `fit`.
        reading: How to read a file.
        progress: Is called with a few words for each method.

    Returns:
        The methods from the best down, with their verdicts.

    Example:
        >>> tabtwin.compare(tabtwin.example_table(1_200), ["independent", "copula"], target="cost", seed=0).recommended
        'copula'
    """
    analyses = checked_analyses(analyses)
    budgets = {f"epsilon={value}": Budget.requested(value, delta, None) for value in _listed(epsilon)}
    budgets |= {f"mu={value}": Budget.requested(None, delta, value) for value in _listed(mu)}
    names = [methods] if isinstance(methods, str) else methods or ([PRIVATE_DEFAULT] if budgets else USUAL_METHODS)
    has_private = any(map(is_private, names))
    common = FitPlan(
        only_histories=True,
        schema=declared_schema(schema, person, order, (), max_rows),
        target=target,
        seed=settled_seed(seed),
    )
    payer = Account.at(account)
    plans = {}
    for method in names:
        if not budgets or (has_private and not is_private(method)):
            plans[method] = replace(common, method=method)
            continue
        for label, budget in budgets.items():
            plans[f"{method} {label}"] = replace(
                common, method=method, budget=budget, domain_from_data=domain_from_data, account=payer
            )
    strictest = max(plans.values(), key=lambda plan: plan.budget is not None)
    check_cap(max_rows, strictest.budget)
    if strictest.budget:
        check_unit(common.schema, [plan.budget for plan in plans.values() if plan.budget], payer)
    elif payer:
        raise TabtwinError(f"{argument('account')} needs a privacy budget. Give {argument('epsilon')}.")
    split = split_table(data, strictest, reading or ReadOptions(), holdout_share, analyses)
    candidates = []
    skipped = {}
    for name, plan in plans.items():
        progress(f"Fitting and auditing {name}")
        try:
            candidates.append(_candidate(name, plan, split, analyses))
        except TabtwinError as error:
            skipped[name] = str(error)
    if not candidates:
        raise TabtwinError(next(iter(skipped.values())))
    subject = "one table" if split.train.source == "the table" else Path(split.train.source).name
    return Comparison(comparison_data(ranked(candidates), skipped), f"Methods compared on {subject}", input_marks(data))


def _listed(given: float | Sequence[float] | None) -> list[float]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) else [given]


def _candidate(name: str, plan: FitPlan, split: Split, analyses: Sequence[Analysis]) -> Candidate:
    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always", category=TabtwinWarning) as caught:
        sample = checked_sample(
            split.fit(plan), rows=split.train.frame.height, people=None, seed=plan.seed, request=Request()
        )
        rows = pl.concat(sample.frames())
    seconds = time.perf_counter() - start
    for message in dict.fromkeys(str(one.message) for one in caught):
        warn(f"{name}: {message}")
    results = audit_sample(split, sample, rows, analyses=analyses)
    return Candidate(
        name=name,
        method=plan.method_name,
        epsilon=plan.budget.epsilon if plan.budget else None,
        seconds=seconds,
        results=results,
        grades=grade_audit(results),
    )
