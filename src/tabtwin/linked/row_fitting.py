"""Fitting the model of a lone table's single rows."""

from dataclasses import replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.model import FittedModel
from tabtwin.model.fitting import Prepared
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.model.table_model import TableModel

SINGLE_ROWS_STREAM = 2**42


def fit_rows(prepared: Prepared, plan: FitPlan, rng: Rng) -> FittedModel:
    plan.progress("Learning the columns")
    model = prepared.described(Learner.of(plan).learn(prepared.real, rng))
    return FittedModel.of_lone(
        TableGenerator(table=model), rows=prepared.whole.rows, suppressed=prepared.suppressed(model)
    )


def single_rows(prepared: Prepared, plan: FitPlan) -> TableModel:
    """Completing rows and meeting rare conditions need this model. It is seldom used, so it gets little effort."""
    learner = Learner.of(plan)
    if hasattr(learner.method_settings, "effort") and "effort" not in plan.settings:
        learner = Learner.of(replace(plan, settings={**plan.settings, "effort": "fast"}))
    rng = np.random.default_rng([plan.seed, SINGLE_ROWS_STREAM])
    model = learner.learn(prepared.real, rng, only_marginals=plan.only_histories)
    return replace(prepared.described(model), settings=Learner.of(plan).texts)
