"""New clusters, to which drawn people are dealt so that they are as alike within them as the real ones are.

Nothing is kept of any real cluster: only their usual size, and the covariance between them. Dealing changes no answer,
so every other relation stays as it was drawn.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng, row_groups, same
from tabtwin.linked.surveys.nesting import Nesting, group_means
from tabtwin.linked.surveys.rows import Place, SurveyRows, cell_numbers, is_fixed_within
from tabtwin.schema.spec import INVENTED

MOST_FEATURES = 48
FEW_VALUES = 12  # each of so few gets a feature, as a label does
LEAST_SHARE = 0.02  # of the rows, for a label to be a feature


@dataclass(frozen=True, kw_only=True)
class Feature:
    place: Place
    label: Floats  # that it marks; none for a quantity, of which it is the rank


@dataclass(frozen=True, kw_only=True)
class Clustering:
    cluster: Place
    strata: list[Place]
    fixed: list[Place]  # the other columns on which a cluster's rows agree
    features: list[Feature]
    between: Floats  # the covariance of the clusters' effects on the standardised features
    cells: Floats  # strata
    sizes: Floats  # the usual people of a cluster in each of those, and last in any other
    variation: float  # of those sizes, as a share

    @classmethod
    def fitted(cls, real: SurveyRows, cluster: Place, strata: list[Place], least: int) -> "Clustering":
        table = cluster.table
        clusters = real_clusters(real, cluster, strata)
        people = real.people(table)
        first = np.unique(people, return_index=True)[1]
        own = [place for place in real.places(table) if place.table == table and place not in (cluster, *strata)]
        own = [place for place in own if real.models[table].columns[place.column].kind not in INVENTED]
        fixed = [place for place in own if is_fixed_within(real.values(place, table), clusters)]
        blank = cls(
            cluster=cluster,
            strata=strata,
            fixed=fixed,
            features=[],
            between=np.zeros((0, 0)),
            cells=np.zeros((0, len(strata))),
            sizes=np.ones(1),
            variation=0.0,
        )
        clusters = np.unique(clusters[first], return_inverse=True)[1]
        cells = blank.cells_of(real)[first]
        cells = cells[np.unique(clusters, return_index=True)[1]][clusters]  # a slip must not split a cluster
        blank = replace(blank, features=_features(real, table, {cluster, *strata, *blank.fixed_labels(real)}))
        scores = blank.scores(real, people, cells)
        between = Nesting(clusters, cells).between(scores)
        kept = np.sort(np.argsort(-np.diag(between), kind="stable")[:MOST_FEATURES])
        blank = replace(
            blank, features=[blank.features[at] for at in kept], between=between[np.ix_(kept, kept)].round(4)
        )
        return blank.with_sizes(real.matrix(strata, table)[first], clusters, least)

    def with_sizes(self, strata: Floats, clusters: Ints, least: int) -> "Clustering":
        sizes = np.bincount(clusters)
        strata = strata[np.unique(clusters, return_index=True)[1]]
        _, first, homes = np.unique(row_groups(strata), return_index=True, return_inverse=True)
        people = np.bincount(homes, sizes)
        usual = people / np.bincount(homes)
        is_common = people >= least
        return replace(
            self,
            cells=strata[first[is_common]],
            sizes=np.append(usual[is_common], sizes.mean()).round(1),
            variation=round(float(np.std(sizes / usual[homes])), 2),
        )

    def fixed_labels(self, rows: SurveyRows) -> list[Place]:
        return [place for place in self.fixed if rows.models[place.table].columns[place.column].grid is None]

    def cells_of(self, rows: SurveyRows) -> Ints:
        """Within which the clusters lie."""
        return row_groups(rows.matrix([*self.strata, *self.fixed_labels(rows)], self.cluster.table))

    def scores(self, rows: SurveyRows, people: Ints, cells: Ints) -> Floats:
        """Each person's sum of each feature, about the mean of their cell and standardised."""
        scores = np.zeros((len(cells), len(self.features)))
        for at, feature in enumerate(self.features):
            table, name = feature.place
            own = rows.values(feature.place, table)
            if len(feature.label):
                own = same(own, feature.label[0]) + 0.0
            else:
                own = pl.Series(rows.models[table].columns[name].quantities(own), nan_to_null=True).rank().to_numpy()
            is_filled = ~np.isnan(own)
            centred = np.where(is_filled, own - own[is_filled].sum() / max(is_filled.sum(), 1), 0)
            owners = np.append(people, -1)[rows.lineage(table)[self.cluster.table]]
            scores[:, at] = np.bincount(owners + 1, centred, len(cells) + 1)[1:]
        scores -= group_means(scores, cells)[cells]
        return np.asarray(scores / np.maximum(scores.std(axis=0), 1e-9), np.float32)

    def dealt(self, rows: SurveyRows, rng: Rng) -> tuple[Ints, Ints]:
        """For each row of the cluster's table: its cluster, and the row whose fixed columns it takes."""
        table = self.cluster.table
        people = rows.people(table)
        first = np.unique(people, return_index=True)[1]
        strata = rows.matrix(self.strata, table)[first]
        usual = self.sizes[cell_numbers(strata, self.cells)]
        drawn = self.cells_of(rows)[first]
        cells = _without_small_cells(drawn, row_groups(strata), usual, rng)
        layout = Nesting(self._random_clusters(cells, usual, rng), cells)
        clusters = layout.with_likeness(self.scores(rows, people, cells), self.between, rng)
        order = np.lexsort((rng.random(len(cells)), cells != drawn))
        models = first[order[np.unique(clusters[order], return_index=True)[1]]]
        return clusters[people], models[clusters[people]]

    def _random_clusters(self, cells: Ints, usual: Floats, rng: Rng) -> Ints:
        clusters = np.empty(len(cells), np.int64)
        count = 0
        order = np.lexsort((rng.random(len(cells)), cells))
        for members in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
            sizes = rng.gamma(1 / max(self.variation, 1e-3) ** 2, size=max(round(len(members) / usual[members[0]]), 1))
            places = (np.arange(len(members)) + 0.5) / len(members) * sizes.sum()
            clusters[members] = count + np.searchsorted(np.cumsum(sizes), places)
            count += len(sizes)
        return np.unique(clusters, return_inverse=True)[1]


def real_clusters(real: SurveyRows, cluster: Place, strata: list[Place]) -> Ints:
    """For each row. The numbers of clusters may start again in each stratum."""
    names = real.frames[cluster.table][cluster.column].rank("dense").to_numpy().astype(float)
    return row_groups(np.column_stack([names, real.matrix(strata, cluster.table)]))


def _features(real: SurveyRows, table: str, taken: set[Place]) -> list[Feature]:
    """Of the table and those below it."""
    features = []
    for name in (name for name in real.models if name in real.frames and table in real.lineage(name)):
        for place in (place for place in real.places(name) if place.table == name and place not in taken):
            marginal = real.models[name].variables.column_marginal(place.column)
            if marginal is None:
                continue
            is_few = marginal.outcomes is not None and len(marginal.outcomes) <= FEW_VALUES
            labels = marginal.outcomes if is_few and marginal.outcomes is not None else marginal.levels
            shares = marginal.all_shares[: len(labels)]
            common = labels[(shares >= LEAST_SHARE) & (shares <= 1 - LEAST_SHARE)]
            common = common[:1] if len(labels) == 2 and is_few else common
            features += [Feature(place=place, label=np.array([label])) for label in common]
            features += [Feature(place=place, label=np.zeros(0))] * bool(marginal.bins and not is_few)
    return features


def _without_small_cells(cells: Ints, strata: Ints, usual: Floats, rng: Rng) -> Ints:
    """People whose fixed labels too few others have join the cell of someone else in their stratum."""
    is_small = np.bincount(cells)[cells] < usual / 4
    hosts = rng.permutation(np.flatnonzero(~is_small))
    hosts = hosts[np.argsort(strata[hosts], kind="stable")]
    start, end = (np.searchsorted(strata[hosts], strata, side) for side in ("left", "right"))
    chosen = np.append(hosts, 0)[start + (rng.random(len(cells)) * (end - start)).astype(np.int64)]
    return np.where(is_small & (end > start), cells[chosen], cells)
