"""The figures of utility as plain data."""

from tabtwin.auditing.estimates import from_replicates
from tabtwin.auditing.utility.coefficients import Coefficients
from tabtwin.auditing.utility.lift import Scores
from tabtwin.auditing.utility.tstr import ClassScores, FurtherTests, TaskResult, Utility
from tabtwin.report.data.figures import Data, figure_data, not_computed

HEADLINES = ("trtr", "tstr", "ratio", "lift_share")


def utility_data(results: Utility) -> Data:
    """A named target's figures stand at the top. Otherwise their means do, and each target has an entry in `tasks`."""
    start = {"target": results.target, "model": results.model}
    if not results.tasks:
        return start | {"tasks": []} | dict.fromkeys(HEADLINES, not_computed(results.obstacle))
    if results.target is not None:
        return start | {"tasks": []} | _task(results.tasks[0])
    metric = " and ".join(dict.fromkeys(task.metric for task in results.tasks))
    return start | {"tasks": [_task(task) for task in results.tasks]} | _scores(results.overall) | {"metric": metric}


def _scores(scores: Scores) -> Data:
    return {
        "trtr": figure_data(from_replicates(scores.trtr)),
        "tstr": figure_data(from_replicates(scores.tstr)),
        "trivial": figure_data(from_replicates(scores.trivial)),
        "ratio": figure_data(scores.ratio, "higher"),
        "lift_share": figure_data(scores.lift_share, "higher"),
    }


def _task(task: TaskResult) -> Data:
    data = _scores(task.scores)
    data |= {"target": task.target, "task": task.kind, "metric": task.metric, "test_rows": task.test_rows}
    if task.trtr_at_twin_size is not None:
        data["trtr_at_twin_size"] = figure_data(from_replicates(task.trtr_at_twin_size))
    data["classes"] = [_class(one) for one in task.classes]
    return data | _further(task.further) if task.further else data


def _class(one: ClassScores) -> Data:
    data = {"class": one.name, "real_share": one.real_share, "synthetic_share": one.twin_share}
    if one.auc is None:
        return data | dict.fromkeys(("trtr", "tstr"), not_computed("too few holdout rows have this class"))
    return data | {
        "trtr": figure_data(from_replicates(one.auc.trtr)),
        "tstr": figure_data(from_replicates(one.auc.tstr)),
    }


def _further(tests: FurtherTests) -> Data:
    models = {name: _scores(scores) for name, scores in tests.models.items()}
    return {
        "models": {name: {key: data[key] for key in HEADLINES} for name, data in models.items()},
        "draws": figure_data(tests.draws),
        "augmented": figure_data(tests.augmented),
        "augmentation_gain": figure_data(tests.augmentation_gain),
        "reverse": figure_data(tests.reverse),
        "coefficients": _coefficients(tests.coefficients),
    }


def _coefficients(fit: Coefficients) -> Data:
    counts = {"clear_effects": fit.clear_effects, "same_sign": fit.same_sign} if fit.terms else {}
    terms = [{"term": one.name, "real": figure_data(one.real), "synthetic": figure_data(one.twin)} for one in fit.terms]
    return {"overlap": figure_data(fit.overlap, "higher"), **counts, "terms": terms}
