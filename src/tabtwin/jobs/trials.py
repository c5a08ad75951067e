"""Real data with some people set aside, a model of the others, and the audit of its twin against both."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabtwin.analysis.running import check_columns, fit_real
from tabtwin.arguments import argument, is_command_line
from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.of_cells import RealCells
from tabtwin.auditing.privacy.grading import CONCLUSIVE_PEOPLE
from tabtwin.auditing.related.analyses import check_names, joined_table
from tabtwin.auditing.related.flattening import Three
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.declared_families import LONE
from tabtwin.dataset.description import structure_lines
from tabtwin.dataset.families import learnable, split_by_people
from tabtwin.dataset.resolving import Dataset, related_like
from tabtwin.dataset.source import Source
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.dp.dataset import PrivateDataset
from tabtwin.dp.owner import Miss, OwnersView
from tabtwin.errors import TabtwinError, TabtwinWarning
from tabtwin.jobs.audit import further_draws, making_of
from tabtwin.jobs.fit import Real, fitted
from tabtwin.jobs.judging import Case, Question, audited, cohort_of
from tabtwin.jobs.samples import SampleOptions
from tabtwin.linked.description import history_lines, person_lines
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.requests import people_model
from tabtwin.linked.sampling import Sample
from tabtwin.linked.series_model import SeriesModel
from tabtwin.losses import LONE_TABLE, collected
from tabtwin.model.plan import FitPlan
from tabtwin.model.requests import Request
from tabtwin.progress import silent
from tabtwin.public_types import Analysis
from tabtwin.schema.spec import ColumnSchema, Schema
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import ReadOptions, Table
from tabtwin.tables.table_set import TableSet

SPLIT_STREAM = 2**41  # keeps the split's random numbers apart from the fit's, which has the same seed
MOST_FOLDS = 5
MOST_FOLDED_PEOPLE = 1_500
MOST_FOLDED_ROWS = 100_000
MOST_FOLDED_TABLES = 10  # with rows; each costs about as much however small it is
FEW_ROWS = 10_000  # in a twin, for further draws to sharpen the comparison of effects


def check_share(holdout_share: float) -> None:
    if not 0 < holdout_share < 1:
        advice = f" To hold nothing out, use {argument('audit', False)}." if is_command_line() else ""
        raise TabtwinError(f"{argument('holdout_share')} must lie between 0 and 1, not {holdout_share}.{advice}")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A person's rows stay together, or the holdout would hold people whom the generator saw."""

    source: Source
    whole: Real
    train: Real
    holdout: Dataset | OwnersView  # under a budget only the audit asks for real rows, so they cannot stop the twin
    holdout_share: float
    seed: int
    question: Question

    @classmethod
    def split(cls, source: Source, real: Real, share: float, seed: int, question: Question) -> "Trial":
        """Refuses, before any fit, a cohort or an analysis that cannot be run."""
        train: Real
        holdout: Dataset | OwnersView
        if isinstance(real, PrivateDataset):
            train, holdout = real.split(share)
        else:
            holdout, train = _fold(real, share, seed, 0)
            _check_enough(real, train)
        _check_question(question, source, train)
        return cls(
            source=source, whole=real, train=train, holdout=holdout, holdout_share=share, seed=seed, question=question
        )

    @functools.cached_property
    def sides(self) -> tuple[Dataset, Dataset, Dataset]:
        """All people, those of the fit, and the others."""
        if isinstance(self.holdout, OwnersView):
            return self.holdout.datasets()
        assert isinstance(self.whole, Dataset)
        assert isinstance(self.train, Dataset)
        return self.whole, self.train, self.holdout

    def fit(self, plan: FitPlan) -> FittedModel:
        """A model of the training rows, whose default sample is as large as the whole."""
        if plan.budget:
            return fitted(self.source, self.train, self.whole, plan).scaled(1 / (1 - self.holdout_share))
        whole, train, _ = self.sides  # a comparison may have methods with a budget and without
        return fitted(self.source, train, whole, plan)

    def audit(
        self,
        sample: Sample,
        frames: Frames,
        plan: FitPlan,
        asked: SampleOptions | None = None,
        *,
        is_complete: bool = True,
    ) -> dict[str, Any]:
        """`frames` are the sample's first rows. With what was `asked` of it, a lone table gets further draws."""
        model = sample.model
        whole, train, holdout = self.sides
        notes = [*(self.holdout.notes() if isinstance(self.holdout, OwnersView) else ()), *_notes(sample.request)]
        audit = AuditPlan(
            schema=plan.schema,
            seed=plan.seed,
            guarantee=model.guarantee,
            progress=plan.progress,
        )
        twin = _twin(model, frames, whole)
        lines = [] if model.guarantee or model.structure.is_lone else structure_lines(whole)
        if model.structure.is_lone:
            real = train.tables[LONE_TABLE]
            rows = twin.size(LONE_TABLE)
            schema = whole.schemas[LONE_TABLE].own
            if isinstance(model.lone.sequences, SeriesModel):  # it has seen the holdout, so the audit must know of it
                schema = replace(schema, order=model.tables[LONE_TABLE].order)
            dropped = {name: ColumnSchema("drop") for name in real.frame.columns if name not in schema.columns}
            draws = further_draws(model, asked, rows, plan.seed) if asked and rows < FEW_ROWS else []
            audit = replace(audit, schema=replace(schema, columns=schema.columns | dropped), draws=draws)
            notes = [*real.notes, *notes]
            lines = [f"Method: {model.method}. Rules kept in every row: {len(model.rules)}."]
            lines += [*person_lines(model)[:1], *history_lines(model)[:1]]
        is_full_size = asked == SampleOptions() and not model.guarantee and is_complete
        case = Case(
            three=[_meeting(train, sample), twin, _meeting(holdout, sample)],
            plan=audit,
            cells=RealCells(
                mined=_meeting(whole, sample), holdout=None, declared=plan.schema, scale=1 if is_full_size else None
            ),
            making=making_of(model),
            misses=self._misses(model),
            further_folds=functools.partial(self._further_folds, plan, asked),
            name=self.source.name,
            has_totals=is_complete and not sample.request.asks,
        )
        figures = audited(case, self.question)
        if folds := figures.get("folds"):
            notes.append(
                f"With so few people, {folds} models were fitted, each without another part of them. The detectors, "
                "the membership attacks and the predictions are pooled over those. All else is of this twin alone."
            )
        return figures | {"notes": [*figures["notes"], *notes]} | ({"generator": lines} if lines else {})

    def _further_folds(self, plan: FitPlan, asked: SampleOptions | None) -> Iterator[Three]:
        """Where a holdout is too small for a verdict, and all people together are not. No budget would pay for them."""
        whole = self.sides[0]
        people = len(np.unique(whole.people_of(whole.structure.person)))
        rows = sum(map(whole.size, whole.tables))
        tables = sum(whole.size(name) > 0 for name in whole.tables)
        is_costly = people > MOST_FOLDED_PEOPLE or rows > MOST_FOLDED_ROWS or tables > MOST_FOLDED_TABLES
        if plan.budget or people < CONCLUSIVE_PEOPLE or is_costly:
            return
        folds = min(MOST_FOLDS, int(1 / self.holdout_share + 1e-9))
        for fold in range(1, folds):
            plan.progress(f"Fitting without other people ({fold} of {folds})")
            holdout, train = _fold(whole, self.holdout_share, self.seed, fold)
            # The first fit gave the notes. One that fails only leaves the verdict less sure.
            with contextlib.suppress(TabtwinError), warnings.catch_warnings(action="ignore", category=TabtwinWarning):
                with collected([]):
                    model = fitted(self.source, train, whole, replace(plan, progress=silent, seed=plan.seed + fold))
                    sample = replace(asked or SampleOptions(), password=None).sample(model, plan.seed + fold)
                    twin = _twin(model, sample.whole(), whole)
                yield [_meeting(train, sample), twin, _meeting(holdout, sample)]

    def _misses(self, model: FittedModel) -> dict[str, list[Miss]]:
        if not (model.guarantee and isinstance(self.holdout, OwnersView)):
            return {}
        return {
            LONE_TABLE if model.structure.is_lone else name: self.holdout.misses(
                name, table.generator.table.columns, self.source.reading.na
            )
            for name, table in model.shown.items()
            if table.generator
        }


def _fold(real: Dataset, share: float, seed: int, fold: int) -> tuple[Dataset, Dataset]:
    rng = np.random.default_rng([seed, SPLIT_STREAM])
    return split_by_people(learnable(real, rng) if real.structure.is_lone else real, share, rng, fold)


def _twin(model: FittedModel, frames: Frames, real: Dataset) -> Dataset:
    if model.structure.is_lone:
        [frame] = frames.values()
        return replace(real, tables={LONE_TABLE: Table(frame, model.lone.table.layout)})
    tables = {name: Table(*joined(frame, model.tables[name].layout)) for name, frame in frames.items()}
    return related_like(TableSet(tables), real)


def _check_question(question: Question, source: Source, train: Real) -> None:
    if question.cohort is not None:
        if isinstance(train, PrivateDataset):
            return
        table = cohort_of(question.cohort, train, "the real data", source.name).tables[LONE_TABLE]
        train = Dataset.of_lone(WholeTable.read(table.frame, Schema(), ReadOptions()))
        if question.target is not None:
            table.layout.name_of(question.target)
    for analysis in question.analyses:
        _check_analysis(analysis, train, is_lone=source.is_lone or question.cohort is not None)


def _check_enough(real: Dataset, train: Dataset) -> None:
    name = real.structure.person
    if len(np.unique(train.people_of(name))) >= 1 + real.structure.is_lone:
        return
    count = len(np.unique(real.people_of(name)))
    if not real.structure.is_lone:
        raise TabtwinError(f"{name!r} has too few people to set some aside. Give more, or no audit.")
    person = real.schemas[name].own.person
    unit, advice = ("people", f", or {argument('person', False)}") if person and person.columns else ("row(s)", " rows")
    raise TabtwinError(f"{real.tables[name].source} has {count} {unit}: too few to learn from. Give more{advice}.")


def _check_analysis(analysis: Analysis, train: Real, *, is_lone: bool) -> None:
    if not is_lone:
        check_names(analysis, train.layouts)
        if isinstance(train, Dataset):
            joined_table(analysis, train, train.people_table)
    elif isinstance(train, PrivateDataset):
        check_columns(analysis, train.schemas[LONE])
    else:
        fit_real(analysis, train.tables[LONE_TABLE].frame, train.people_of(LONE_TABLE), train.schemas[LONE_TABLE].own)


def _meeting(real: Dataset, sample: Sample) -> Dataset:
    """The real rows that meet the sample's conditions. Among several tables, the people all of whose rows do."""
    conditions = sample.request.conditions
    name = real.people_table
    if not conditions:
        return real
    frame = real.tables[name].frame
    if not real.structure.is_lone and (typed := own_columns(real, name, without=[], quiet=True)):
        frame = frame.with_columns(typed[0].frame)
    columns = people_model(sample.model, ()).columns
    holds = [one.holds(columns[own].codec.encode(frame[own]), columns[own]) for own, one in conditions.items()]
    meets = np.all(holds, axis=0)
    if (owner := real.structure.nodes[name].owner) and name != real.structure.person:
        meets = ~np.isin(np.arange(real.size(owner.link.to)), real.parents[owner.name][~meets])
    return real.only({real.structure.person: meets})


def _notes(request: Request) -> Iterator[str]:
    if request.conditions:
        yield "The twin is compared with the real rows that meet --where."
    if request.balanced:
        yield "The twin's classes were balanced, so it is meant to differ from the real table."
