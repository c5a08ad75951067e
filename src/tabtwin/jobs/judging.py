"""The one audit behind `audit`, `synth` and `compare`: from the real sides and the twin to the figures and verdicts."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from tabtwin.analysis.running import checked_analyses
from tabtwin.auditing.cohort import check_cohort, cohort_table
from tabtwin.auditing.measuring import AuditPlan, AuditResults, measure_audit
from tabtwin.auditing.of_cells import RealCells, measure_cells
from tabtwin.auditing.pooling import pooled
from tabtwin.auditing.prose_columns import measure_texts
from tabtwin.auditing.related.flattening import Three
from tabtwin.auditing.related.measuring import Misses, RelatedResults, is_shared, measure_related
from tabtwin.auditing.surveys import measure_surveys, without_weights
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinError, unknown, warn
from tabtwin.linked.related.fitting import target_among
from tabtwin.losses import LONE_TABLE
from tabtwin.public_types import Analysis, Purpose
from tabtwin.report.data.audit import audit_data
from tabtwin.report.data.cells import cells_data
from tabtwin.report.data.prose import with_prose
from tabtwin.report.data.related import related_data
from tabtwin.report.data.surveys import with_surveys
from tabtwin.report.data.verdicts import judged, with_cells, with_cohort
from tabtwin.report.findings.advice import Making
from tabtwin.schema.design import ROLES, placed, placed_in_table
from tabtwin.schema.spec import Design, Schema

SIDES = ("the real data", "the twin", "the holdout")
Figures = dict[str, Any]
Results = AuditResults | RelatedResults


@dataclass(frozen=True, kw_only=True)
class Question:
    """What the twin is judged for."""

    target: object = None
    analyses: Sequence[Analysis] = ()
    cohort: str | None = None  # the target and the analyses then name its columns
    purpose: Purpose = "analysis"

    def checked(self) -> "Question":
        """Refuses what can be refused before any file is read."""
        if self.purpose not in get_args(Purpose):
            raise unknown("purpose", self.purpose, get_args(Purpose))
        if self.cohort is not None:
            check_cohort(self.cohort)
        return replace(self, analyses=checked_analyses(self.analyses))


@dataclass(frozen=True, kw_only=True)
class Case:
    three: Three
    plan: AuditPlan
    cells: RealCells
    making: Making
    misses: Misses = field(default_factory=dict)  # the real cells that a private twin's domain does not cover
    further_folds: Callable[[], Iterable[Three]] = tuple  # each with the twin of another fit, and another holdout
    name: str | None = None  # of a lone table that has one
    has_totals: bool = True  # the twin's weights are meant to add up as the real ones do


def audited(case: Case, question: Question) -> Figures:
    parts = _parts(case, case.three, question, [None, None])
    figures = _figures(case, parts, question)
    if any(one["check"] == "power" for found in figures["findings"].values() for one in found):
        stand_ins = [_predicted(results) for results in parts]
        folds = [parts, *(_parts(case, three, question, stand_ins) for three in case.further_folds())]
        if folds[1:]:
            figures = _figures(case, [pooled(list(own)) for own in zip(*folds, strict=True)], question)
            figures["folds"] = len(folds)
    surveys = measure_surveys(
        case.cells.mined,
        case.three[1],
        case.plan.schema,
        with_totals=case.has_totals and not case.plan.schema.design.totals,
    )
    figures = with_surveys(figures, surveys, case.making, is_lone=case.three[0].structure.is_lone)
    texts = measure_texts(
        case.three,
        case.plan.schema,
        person=parts[0].privacy.people.person if isinstance(parts[0], AuditResults) else None,
        target=question.target,
        guesses=case.making.method is None,  # of a model, it is known which columns are filler
        seed=case.plan.seed,
    )
    figures = with_prose(figures, list(texts), case.making, is_lone=case.three[0].structure.is_lone)
    figures = judged(_with_cells(figures, case, parts[0]), question.purpose)
    if guarantee := case.plan.guarantee:
        figures["guarantee"] = guarantee.to_dict() | {"steps": guarantee.steps()}
    return figures


def _parts(case: Case, three: Three, question: Question, stand_ins: Sequence[list[str] | None]) -> list[Results]:
    """Of the data, and of the cohort if there is one."""
    plan = case.plan if three is case.three else replace(case.plan, draws=())
    if question.cohort is None:
        return [_measured(three, replace(plan, stand_ins=stand_ins[0]), question, case.misses)]
    cohorts = [cohort_of(question.cohort, one, side, case.name) for one, side in zip(three, SIDES, strict=True)]
    return [
        _measured(three, replace(plan, stand_ins=(), draws=()), Question(), case.misses),
        _measured(
            cohorts,
            replace(plan, schema=_of_cohort(plan.schema.design, cohorts[0]), stand_ins=stand_ins[1], draws=()),
            question,
            {},
        ),
    ]


def _of_cohort(design: Design, cohort: Dataset) -> Schema:
    """A cohort has a survey's design if it selects its columns."""
    known = cohort.tables[LONE_TABLE].frame.columns
    roles = {
        role: [own for name in getattr(design, role) if (own := name.rpartition(".")[2]) in known] for role in ROLES
    }
    if design.weight and not roles["weight"]:
        warn("The cohort does not select the weight, so its analyses are not weighted.")
    return Schema(design=Design(**(roles | {"weight": roles["weight"][-1:]}), totals={}))


def cohort_of(sql: str, dataset: Dataset, side: str, name: str | None) -> Dataset:
    tables = dataset.as_read | ({name: dataset.as_read[LONE_TABLE]} if name else {})
    table = cohort_table(sql, tables, side)
    if table.frame.is_empty():
        raise TabtwinError(f"The cohort has no rows in {side}.")
    return Dataset.of_lone(WholeTable(table=table, schema=Schema()))


def _measured(three: Three, plan: AuditPlan, question: Question, misses: Misses) -> Results:
    train, twin, holdout = three
    target = question.target
    plan = replace(plan, utility=replace(plan.utility, analyses=question.analyses))
    if not train.structure.is_lone:
        schemas = {name: replace(one, own=without_weights(one.own)) for name, one in train.schemas.items()}
        train, twin, holdout = (replace(one, schemas=schemas) for one in three)
        return measure_related(train, twin, holdout, plan, target_among(train, target), misses)
    design = placed_in_table(plan.schema.design, train.tables[LONE_TABLE].layout)
    name = None if target is None else str(target)
    with contextlib.suppress(TabtwinError):  # it may be a part of a cell
        name = None if target is None else train.tables[LONE_TABLE].layout.name_of(target)
    plan = replace(
        plan,
        schema=without_weights(replace(plan.schema, design=design, target=name)),
        utility=replace(plan.utility, target=name),
        misses=misses.get(LONE_TABLE, ()),
    )
    return measure_audit(train.tables[LONE_TABLE], twin.tables[LONE_TABLE], holdout.tables[LONE_TABLE], plan)


def _predicted(results: Results) -> list[str] | None:
    audit = results.people if isinstance(results, RelatedResults) else results
    return audit.utility.targets if audit else None


def _figures(case: Case, parts: list[Results], question: Question) -> Figures:
    whole, *cohorts = (
        related_data(one, case.making) if isinstance(one, RelatedResults) else audit_data(one, case.making)
        for one in parts
    )
    return with_cohort(whole, cohorts[0], question.cohort) if question.cohort is not None else whole


def _with_cells(figures: Figures, case: Case, results: Results) -> Figures:
    train, twin, holdout = case.three
    structure = train.structure
    shared = []
    person = structure.nodes[structure.person].primary_key * structure.nodes[structure.person].hidden
    if isinstance(results, AuditResults):
        person = results.privacy.people.person.columns
    else:
        shared = [name for name in structure.shown if train.size(name) and is_shared(train, holdout, name)]
    case.plan.progress("Auditing facts")
    cells = measure_cells(case.cells, twin, next(iter(person), None), shared)
    designs = placed(case.plan.schema.design, {name: train.tables[name].layout for name in structure.shown})
    weights = {(table, name) for table, own in designs.items() for name in own.weight}
    cells = replace(
        cells,
        facts=[one for one in cells.facts if weights.isdisjoint((one.table, name) for name in one.columns)],
    )
    making = replace(case.making, person=case.making.person or tuple(person))
    return with_cells(figures, *cells_data(cells, making, is_lone=structure.is_lone))
