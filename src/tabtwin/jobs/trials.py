"""Real data with some people set aside, a model of the others, and the audit of its twin against both."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabtwin.analysis.running import check_columns, fit_real
from tabtwin.arguments import argument, is_command_line
from tabtwin.auditing.measuring import AuditPlan
from tabtwin.auditing.related.analyses import check_names, joined_table
from tabtwin.auditing.utility.tstr import UtilityOptions
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.declared_families import LONE
from tabtwin.dataset.description import structure_lines
from tabtwin.dataset.families import learnable, split_by_people
from tabtwin.dataset.resolving import Dataset, related_like
from tabtwin.dataset.source import Source
from tabtwin.dp.dataset import PrivateDataset
from tabtwin.dp.owner import Miss, OwnersView
from tabtwin.errors import TabtwinError
from tabtwin.jobs.audit import audited, further_draws
from tabtwin.jobs.fit import Real, fitted
from tabtwin.jobs.samples import SampleOptions
from tabtwin.linked.description import history_lines, person_lines
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.requests import people_model
from tabtwin.linked.sampling import Sample
from tabtwin.losses import LONE_TABLE
from tabtwin.model.plan import FitPlan
from tabtwin.model.requests import Request
from tabtwin.public_types import Analysis
from tabtwin.schema.spec import ColumnSchema
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Table
from tabtwin.tables.table_set import TableSet

SPLIT_STREAM = 2**41  # keeps the split's random numbers apart from the fit's, which has the same seed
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
    analyses: Sequence[Analysis]

    @classmethod
    def split(cls, source: Source, real: Real, share: float, seed: int, analyses: Sequence[Analysis] = ()) -> "Trial":
        """Refuses, before any fit, an analysis that cannot be run."""
        train: Real
        holdout: Dataset | OwnersView
        if isinstance(real, PrivateDataset):
            train, holdout = real.split(share)
        else:
            rng = np.random.default_rng([seed, SPLIT_STREAM])
            holdout, train = split_by_people(learnable(real, rng) if source.is_lone else real, share, rng)
            _check_enough(real, train)
        for analysis in analyses:
            _check_analysis(analysis, source, train)
        return cls(source=source, whole=real, train=train, holdout=holdout, holdout_share=share, analyses=analyses)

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
        self, sample: Sample, frames: Frames, plan: FitPlan, asked: SampleOptions | None = None
    ) -> dict[str, Any]:
        """`frames` are the sample's first rows. With what was `asked` of it, a lone table gets further draws."""
        model = sample.model
        whole, train, holdout = self.sides
        notes = [*(self.holdout.notes() if isinstance(self.holdout, OwnersView) else ()), *_notes(sample.request)]
        audit = AuditPlan(
            schema=plan.schema,
            seed=plan.seed,
            utility=UtilityOptions(analyses=self.analyses),
            guarantee=model.guarantee,
            progress=plan.progress,
        )
        if model.structure.is_lone:
            [frame] = frames.values()
            table = model.lone.table
            twin = replace(whole, tables={LONE_TABLE: Table(frame, table.layout)})
            real = train.tables[LONE_TABLE]
            schema = whole.schemas[LONE_TABLE].own
            dropped = {name: ColumnSchema("drop") for name in real.frame.columns if name not in schema.columns}
            is_sharpened = table.target or frame.height < FEW_ROWS
            draws = further_draws(model, asked, frame.height, plan.seed) if asked and is_sharpened else []
            audit = replace(audit, schema=replace(schema, columns=schema.columns | dropped), draws=draws)
            notes = [*real.notes, *notes]
            lines = [f"Method: {model.method}. Rules kept in every row: {len(model.rules)}."]
            lines += [*person_lines(model)[:1], *history_lines(model)[:1]]
        else:
            tables = {name: Table(*joined(frame, model.tables[name].layout)) for name, frame in frames.items()}
            twin = related_like(TableSet(tables), whole)
            lines = [] if model.guarantee else structure_lines(whole)
        three = [_meeting(train, sample), twin, _meeting(holdout, sample)]
        return audited(three, audit, plan.target, misses=self._misses(model), notes=notes, generator=lines)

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


def _check_analysis(analysis: Analysis, source: Source, train: Real) -> None:
    if not source.is_lone:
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
