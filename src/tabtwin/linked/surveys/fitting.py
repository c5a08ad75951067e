"""Adding a survey's design to a fitted model of any shape."""

from dataclasses import replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Ints
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.resolving import Dataset
from tabtwin.dp.weighted import WeightedTotals
from tabtwin.errors import TabtwinError
from tabtwin.linked.model import FittedModel
from tabtwin.linked.surveys.calibration import Weighting
from tabtwin.linked.surveys.clusters import Clustering, real_clusters
from tabtwin.linked.surveys.model import Copy, Survey
from tabtwin.linked.surveys.rows import Place, SurveyRows, is_fixed_within
from tabtwin.linked.surveys.totals import given_margins, noisy_margins, real_margins
from tabtwin.schema.design import placed
from tabtwin.schema.spec import LABELS, NEW_CLUSTERS, Design

HEAVIEST = 0.998  # the quantile of the weights past which a population need not follow them


def with_survey(
    model: FittedModel, design: Design, whole: Dataset | None, noisy: WeightedTotals | None = None
) -> FittedModel:
    """Under a budget there is no `whole`, and there may be `noisy` totals."""
    if not design.columns and not design.totals:
        return model
    designs = placed(design, whole.layouts if whole else {name: one.layout for name, one in model.shown.items()})
    weights, strata, clusters = (
        [Place(table, name) for table, own in designs.items() for name in getattr(own, role)]
        for role in ("weight", "strata", "cluster")
    )
    weights.sort(key=lambda place: list(model.structure.nodes).index(place.table))
    models = model.table_models
    for place in [*weights, *strata]:
        if not _is_own(model, place) or (
            place in strata and models[place.table].columns[place.column].kind not in LABELS
        ):
            raise TabtwinError(
                f"{place.column!r} cannot be part of the design. That takes a column of the people's tables which is "
                "kept and is no key, and strata must be labels."
            )
    survey = Survey(strata=strata, cluster=next(iter(clusters), None))
    real = _real_rows(model, whole) if whole else None
    least = int(model.settings.get("min_count", ColumnSettings().min_count))
    if real and survey.cluster and _is_own(model, survey.cluster):
        clustering = Clustering.fitted(real, survey.cluster, _above(model, survey.cluster.table, strata), least)
        model, survey = _with_new_clusters(model, survey.cluster), replace(survey, clustering=clustering)
    elif survey.cluster and not any(
        survey.cluster.column in edge.link.columns for edge in model.structure.nodes[survey.cluster.table].edges
    ):
        raise TabtwinError(f"The cluster {survey.cluster.column!r} is dropped or in a key, so it cannot be new.")
    given = {Place(table, name): totals for table, own in designs.items() for name, totals in own.totals.items()}
    weightings = []
    for weight in weights:
        own_strata = _above(model, weight.table, strata)
        weighting = Weighting(weight=weight, margins=noisy_margins(noisy, own_strata) if noisy else [])
        if real and whole:
            shared_by, groups = _sharing(real, weight, survey.clustering)
            scale = (whole.tables[weight.table].total_rows or len(groups)) / len(groups)
            margins = real_margins(real, weight, own_strata, groups, least=least, scale=scale)
            weighting = replace(weighting, margins=margins, shared_by=shared_by)
        elif (generator := model.tables[weight.table].generator) and generator.sequences:
            weighting = replace(weighting, shared_by="person" if weight.column in generator.traits else "row")
        # Totals of a table with no weight of its own are for the weights below it.
        homes = {weight.table} | {name for name in designs if not designs[name].weight}
        if own_given := {
            place: given[place] for place in _above(model, weight.table, list(given)) if place.table in homes
        }:
            codecs: dict[Place, object] = {one: models[one.table].columns[one.column].codec for one in own_given}
            weighting = replace(weighting, margins=given_margins(own_given, codecs), is_given=True)
        weightings.append(replace(weighting, spread=_spread(model, weight)))
    changed = [*weights, *([survey.clustering.cluster, *survey.clustering.fixed] if survey.clustering else [])]
    copies = [
        Copy(Place(name, rule.column), source)
        for name, table in model.shown.items()
        for rule in table.copies
        if rule.share is None and (source := Place(model.structure.end_of(name, rule.path), rule.source)) in changed
    ]
    return replace(model, survey=replace(survey, weightings=weightings, copies=copies))


def _is_own(model: FittedModel, place: Place) -> bool:
    table = model.table_models.get(place.table)
    node = model.structure.nodes[place.table]
    return bool(table and place.column in table.columns and node.scales and place.column not in node.primary_key)


def _above(model: FittedModel, table: str, places: list[Place]) -> list[Place]:
    """Those that each row of the table has, in itself or in an owner."""
    tables = [table]
    while owner := model.structure.nodes[tables[-1]].owner:
        tables.append(owner.link.to)
    return [place for place in places if place.table in tables and _is_own(model, place)]


def _real_rows(model: FittedModel, whole: Dataset) -> SurveyRows:
    frames = {name: whole.tables[name].frame for name in model.shown if model.structure.nodes[name].scales}
    for name in () if model.structure.is_lone else frames:
        if typed := own_columns(whole, name, without=[], quiet=True):
            frames[name] = frames[name].with_columns(typed[0].frame)
    return replace(model.survey_rows(frames), layouts={name: whole.tables[name].layout for name in frames})


def _sharing(
    real: SurveyRows, weight: Place, clustering: Clustering | None
) -> tuple[Literal["row", "person", "cluster"], Ints]:
    """Who has one weight, and must get one factor."""
    weights = real.weights(weight)
    if not weights.any():
        raise TabtwinError(f"The weight {weight.column!r} has no value above 0.")
    if clustering and weight in clustering.fixed:
        return "cluster", real_clusters(real, clustering.cluster, clustering.strata)
    people = real.people(weight.table)
    return ("person", people) if is_fixed_within(weights, people) else ("row", np.arange(len(people)))


def _spread(model: FittedModel, weight: Place) -> float:
    marginal = model.table_models[weight.table].variables.column_marginal(weight.column)
    bins = marginal and marginal.bins
    if not (marginal and bins) or bins.moments()[0] <= 0:
        return 1.0
    return round(float(bins.quantile(np.array([HEAVIEST]))[0]) / bins.moments()[0] / marginal.bin_share, 2)


def _with_new_clusters(model: FittedModel, cluster: Place) -> FittedModel:
    member = model.tables[cluster.table]
    assert member.generator
    table = member.generator.table
    columns = table.columns | {cluster.column: replace(table.columns[cluster.column], reason=NEW_CLUSTERS)}
    generator = replace(member.generator, table=replace(table, variables=replace(table.variables, columns=columns)))
    return replace(model, tables=model.tables | {cluster.table: replace(member, generator=generator)})
