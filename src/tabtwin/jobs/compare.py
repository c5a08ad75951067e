"""`compare`: several methods or budgets on one split, and a recommendation."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace

from tabtwin.dataset.source import Source
from tabtwin.dp.account import Account
from tabtwin.dp.budget import Budget, check_cap
from tabtwin.dp.spending import check_unit
from tabtwin.errors import TabtwinError, TabtwinWarning, warn
from tabtwin.jobs.audit import subject_of
from tabtwin.jobs.fit import opened
from tabtwin.jobs.judging import Question
from tabtwin.jobs.marks import input_marks
from tabtwin.jobs.trials import Trial, check_share
from tabtwin.linked.sampling import Sample
from tabtwin.methods.registry import is_private
from tabtwin.model.plan import FitPlan, settled_seed
from tabtwin.progress import Progress, silent
from tabtwin.public_types import (
    Analysis,
    Data,
    Label,
    Names,
    OrderArgument,
    PersonArgument,
    Purpose,
    SchemaSource,
    Tables,
)
from tabtwin.public_types import Path as PathArgument
from tabtwin.report.data.comparison import Candidate, comparison_data
from tabtwin.report.results import Comparison
from tabtwin.schema.design import with_design
from tabtwin.schema.toml_file import declared_schema
from tabtwin.tables.table import ReadOptions

USUAL_METHODS = ("chain", "copula", "gaussian", "independent", "kmsi")


def compare(
    data: Data | Tables,
    methods: Sequence[str] | None = None,
    *,
    target: Label | None = None,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    weight: Names | None = None,
    strata: Names | None = None,
    cluster: str | None = None,
    text: Names = (),
    public: Names = (),
    analyses: Sequence[Analysis] = (),
    cohort: str | None = None,
    purpose: Purpose = "analysis",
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
        data: A frame, a file's path, or several tables.
        methods: By default "chain", "copula", "gaussian", "independent" and "kmsi" or, with a budget, that of `fit`.
            Of those, only "chain" draws several tables.
        target: As for `fit`.
        schema: As for `fit`.
        person: As for `fit`.
        order: As for `fit`.
        weight: As for `fit`.
        strata: As for `fit`.
        cluster: As for `fit`.
        text: As for `fit`.
        public: As for `fit`.
        analyses: As for `audit`.
        cohort: As for `audit`.
        purpose: As for `audit`.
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
    question = Question(analyses=analyses, cohort=cohort, purpose=purpose).checked()
    budgets = {f"epsilon={value}": Budget.requested(value, delta, None) for value in _listed(epsilon)}
    budgets |= {f"mu={value}": Budget.requested(None, delta, value) for value in _listed(mu)}
    check_share(holdout_share)
    source = Source.of(
        data,
        with_design(declared_schema(schema, person, order, public, max_rows, text=text), weight, strata, cluster),
        reading or ReadOptions(),
        guesses=not budgets,
    )
    source.note_unused()
    common = FitPlan(only_histories=True, target=target, seed=settled_seed(seed)).for_source(source)
    question = replace(question, target=common.target)
    common = common if cohort is None else replace(common, target=None)
    usual = USUAL_METHODS if source.is_lone else USUAL_METHODS[:1]
    names = [methods] if isinstance(methods, str) else methods or ([common.private_default] if budgets else usual)
    has_private = any(map(is_private, names))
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
    else:
        Budget.requested(None, delta, None)
        replace(common, domain_from_data=domain_from_data, account=payer)  # each refuses what needs a budget
    with source.on_cluster(None) as source:
        trial = Trial.split(source, opened(source, strictest), holdout_share, common.seed, question)
    candidates = []
    skipped = {}
    for name, plan in plans.items():
        progress(f"Fitting and auditing {name}")
        try:
            candidates.append(_candidate(name, plan.for_source(source), trial))
        except TabtwinError as error:
            skipped[name] = str(error)
    if not candidates:
        raise TabtwinError(next(iter(skipped.values())))
    subject = subject_of(data, "one table" if source.is_lone else "several tables")
    return Comparison(comparison_data(candidates, skipped), f"Methods compared on {subject}", input_marks(data))


def _listed(given: float | Sequence[float] | None) -> list[float]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) else [given]


def _candidate(name: str, plan: FitPlan, trial: Trial) -> Candidate:
    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always", category=TabtwinWarning) as caught:
        model = trial.fit(plan)
        train = trial.sides[1]
        sample = Sample.of(model, rows=train.size(train.structure.person), seed=plan.seed)
        frames = sample.whole()
    seconds = time.perf_counter() - start
    for message in dict.fromkeys(str(one.message) for one in caught):
        warn(f"{name}: {message}")
    epsilon = plan.budget.epsilon if plan.budget else None
    audit = trial.audit(sample, frames, plan)
    return Candidate(name=name, method=plan.method_name, epsilon=epsilon, seconds=seconds, audit=audit)
