"""Free text in any tool's twin: its form, its common words, a detector, what a classifier keeps, and replay."""

import itertools
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.estimates import SURE, Estimate, Figure, NotComputed, around, auc, wilson
from tabtwin.auditing.fidelity.grading import DETECTOR, MARGINALS
from tabtwin.auditing.levels import Level, Thresholds, worst
from tabtwin.auditing.privacy.texts import WORD, Words
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.scrubbing import Scrubbed
from tabtwin.prose.tokens import LONGEST_TEXT, without_placeholders

MOST_TEXTS = 6_000  # of a side, for the models
MOST_BYTES = 3_000_000
FEWEST_TEXTS = 30
FOLDS = 3
REPLAYED_RUN = 6  # words
REPLAY = Thresholds(warn=0.02, fail=0.10)  # of the texts, beyond those of fresh people
LIFT_LOST = Thresholds(warn=0.2, fail=0.5)
CLEAR_LIFT = 0.05  # of a classifier's AUC over a half
MOST_LABELS = 60  # of a column that may be predicted
MOST_CANDIDATES = 20
CLASSES = 10
SHOWN_WORDS = 12
SHOWN_SAMPLES = 6
LONGEST_SAMPLE = 600
LENGTH_SLACK = 0.04
QUANTILES = (0.1, 0.5, 0.9)
FORMS = {"capitals": r"\p{Lu}", "digits": r"\d", "marks": r"[\p{P}\p{S}]", "spaces": r"\s"}


@dataclass(frozen=True)
class Side:
    """The filled texts of the training rows, the twin or the holdout, in a random order."""

    texts: pl.Series
    others: pl.DataFrame  # the rest of their rows
    people: Ints
    empty_share: float

    @classmethod
    def of(cls, frame: pl.DataFrame, column: str, people: Ints, rng: Rng) -> "Side":
        texts = frame[column].cast(pl.String).str.slice(0, LONGEST_TEXT)
        rows = rng.permutation((texts.str.strip_chars() != "").fill_null(False).arg_true().to_numpy())
        return cls(texts.gather(rows), frame[rows], people[rows], 1 - len(rows) / max(frame.height, 1))

    def head(self, count: int) -> "Side":
        return Side(self.texts.head(count), self.others.head(count), self.people[:count], self.empty_share)

    @property
    def room(self) -> int:
        return int((self.texts.head(MOST_TEXTS).str.len_bytes().cum_sum() <= MOST_BYTES).sum())

    def form(self) -> dict[str, float]:
        letters = int(self.texts.str.len_chars().sum())
        shares = {name: int(self.texts.str.count_matches(one).sum()) / letters for name, one in FORMS.items()}
        return {"empty": self.empty_share, **shares}


@dataclass(frozen=True, kw_only=True)
class Classifier:
    target: str
    real: float  # the mean AUC of its classes on the holdout, when trained on real texts
    twin: float
    error: float  # of their difference, at most

    @property
    def kept(self) -> float:
        return (self.twin - 0.5) / (self.real - 0.5)

    @property
    def level(self) -> Level:
        return LIFT_LOST.level(1 - self.kept) if self.real - self.twin > SURE * self.error else "pass"


@dataclass(frozen=True, kw_only=True)
class ProseResults:
    table: str
    column: str
    lengths: tuple[list[float], list[float]]  # quantiles in letters, real and synthetic
    length_excess: float  # of their distance, over what chance gives
    forms: tuple[dict[str, float], dict[str, float]]
    words: list[tuple[str, float, float]]  # each with the shares of the texts that have it
    detector: Figure
    classifier: Classifier | None
    replay: Estimate  # its baseline is the holdout's
    replay_level: Level
    samples: list[str]

    @property
    def length_level(self) -> Level:
        return MARGINALS.level(self.length_excess)

    @property
    def detector_level(self) -> Level:
        return DETECTOR.level(self.detector.low) if isinstance(self.detector, Estimate) else "pass"

    @property
    def level(self) -> Level:
        utility = self.classifier.level if self.classifier else "pass"
        return worst(self.length_level, self.detector_level, utility, self.replay_level)


def measure_prose(
    table: str, column: str, train: Side, twin: Side, holdout: Side, target: str | None
) -> ProseResults | None:
    """None if a side has too few texts."""
    if min(len(side.texts) for side in (train, twin, holdout)) < FEWEST_TEXTS:
        return None
    some = [side.head(min(train.room, twin.room)) for side in (train, twin)]
    fresh = holdout.head(holdout.room)
    features = _features([*some, fresh])
    names = Scrubbed.of(without_placeholders(some[0].texts), (), ()).names
    real_words = Words.of(train.texts)
    own_runs = _held(real_words, REPLAYED_RUN, train.people, below=2)
    replayed, by_chance = (_having(side, REPLAYED_RUN, own_runs) for side in (some[1], fresh))
    excess = replayed.mean() - by_chance.mean()
    error = (replayed.var() / len(replayed) + by_chance.var() / len(np.unique(fresh.people))) ** 0.5
    replay_level = REPLAY.level(excess) if excess > SURE * error else "pass"
    lengths = [side.texts.str.len_chars().to_numpy() for side in (train, twin)]
    by_luck = 1.63 * sum(1 / len(np.unique(side.people)) for side in (train, twin)) ** 0.5  # KS at 1%
    return ProseResults(
        table=table,
        column=column,
        lengths=(np.quantile(lengths[0], QUANTILES).tolist(), np.quantile(lengths[1], QUANTILES).tolist()),
        length_excess=_length_distance(*lengths) - by_luck,
        forms=(some[0].form(), some[1].form()),
        words=_common_words(some[0], some[1], names),
        detector=_detector(features[2], fresh.people, features[1], some[1].people),
        classifier=_classifier([*some, fresh], features, column, target),
        replay=wilson(replayed.sum(), len(replayed), baseline=float(by_chance.mean())),
        replay_level=replay_level,
        samples=_samples(some[1], train, real_words, names) if replay_level == "pass" else [],
    )


def _length_distance(real: Ints, twin: Ints) -> float:
    """Kolmogorov's, less what a few letters would mend, as where a form cut the real texts at one length."""
    gaps = [
        np.arange(1, len(own) + 1) / len(own) - np.searchsorted(other, own * (1 + LENGTH_SLACK), "right") / len(other)
        for own, other in itertools.permutations([np.sort(real), np.sort(twin)])
    ]
    return float(np.concatenate(gaps).max())


def _features(sides: list[Side]) -> list[csr_array]:
    """Tf-idf of words and pairs of words, for each side."""
    words = Words.of(pl.concat([side.texts for side in sides]), most=3 * MOST_BYTES)
    keys, rows = map(np.concatenate, zip(words.runs(1), words.runs(2), strict=True))
    ends = np.cumsum([len(side.texts) for side in sides])
    distinct, at = np.unique(keys, return_inverse=True)
    counts = csr_array((np.ones(len(at)), (rows.astype(np.int32), at.astype(np.int32))), (ends[-1], len(distinct) + 1))
    is_kept = (counts > 0).sum(axis=0) >= 3
    is_kept[-1] = True  # so that there is one
    weighted = csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, is_kept]))
    return [weighted[end - len(side.texts) : end] for side, end in zip(sides, ends, strict=True)]


def _scores(features: csr_array, labels: Bools, tested: csr_array) -> Floats:
    if labels.all() or not labels.any():
        return np.zeros(tested.shape[0])
    model = LogisticRegression(solver="liblinear", class_weight="balanced", random_state=0).fit(features, labels)
    return np.asarray(model.decision_function(tested))


def _detector(real: csr_array, people: Ints, twin: csr_array, twin_people: Ints) -> Figure:
    count = min(len(people), len(twin_people))
    features = csr_array(vstack([real[:count], twin[:count]]))
    is_twin = np.repeat([False, True], count)
    groups = [np.unique(own[:count], return_inverse=True)[1] for own in (people, twin_people)]
    if min(own.max() for own in groups) < FEWEST_TEXTS - 1:
        return NotComputed("too few people have a text")
    folds = np.concatenate(groups) % FOLDS
    scores = np.zeros(2 * count)
    for fold in range(FOLDS):
        scores[folds == fold] = _scores(features[folds != fold], is_twin[folds != fold], features[folds == fold])
    value, error = auc(scores[is_twin], scores[~is_twin])
    return around(value, error * (count / (groups[0].max() + 1)) ** 0.5, baseline=0.5)


def _classes(sides: list[Side], name: str) -> list[list[Bools]]:
    """For each common class, which texts of each side have it. A quantity is cut at its median."""
    cells = [side.others[name] for side in sides]
    if cells[0].dtype.is_numeric():
        cells = [one.cast(pl.Float64, strict=False) for one in cells]
        if cells[0].n_unique() > MOST_LABELS:
            cells = [one > cells[0].median() for one in cells]
    cells = [one.cast(pl.String).str.to_lowercase().alias("label") for one in cells]
    counts = cells[0].drop_nulls().value_counts().sort("count", "label", descending=True)
    classes = [[(one == label).fill_null(False).to_numpy() for one in cells] for label in counts["label"][:CLASSES]]
    return [own for own in classes if min(own[2].sum(), (~own[2]).sum(), own[0].sum()) >= CLASSES]


def _classifier(sides: list[Side], features: list[csr_array], column: str, target: str | None) -> Classifier | None:
    """Of the target, or else of the column that the real texts tell most about."""
    rows = sides[0].others
    shared = [name for name in rows.columns if name != column and all(name in one.others for one in sides)]
    few = [name for name in shared if not rows[name].dtype.is_nested() and rows[name].n_unique() <= MOST_LABELS]
    names = [name for name in shared if name == target] or few[:MOST_CANDIDATES]
    candidates = {name: classes for name in names if (classes := _classes(sides, name))}
    if not candidates:
        return None

    def spread(name: str) -> float:
        """Of the classes' mean texts, where chance gives about 1 for each."""
        members = np.array([own[0] for own in candidates[name]], float)
        apart = members @ features[0] - np.outer(members.mean(axis=1), features[0].sum(axis=0))
        by_chance = members.sum(axis=1) * (1 - members.mean(axis=1)).clip(1e-9)
        return float((np.square(apart).sum(axis=1) / by_chance).mean())

    def learned_from(side: int, members: list[Bools]) -> tuple[float, float]:
        scores = _scores(features[side], members[side], features[2])
        return auc(scores[members[2]], scores[~members[2]])

    name = max(candidates, key=spread)
    (real, error), (twin, _) = np.mean(
        [[learned_from(side, own) for side in (0, 1)] for own in candidates[name]], axis=0
    )
    is_clear = real - 0.5 > max(CLEAR_LIFT, SURE * error)
    return Classifier(target=name, real=float(real), twin=float(twin), error=float(error)) if is_clear else None


def _held(words: Words, length: int, people: Ints, *, below: int) -> Ints:
    """The runs that fewer than so many people have."""
    keys, rows = words.runs(length)
    distinct, _, is_shared = TextHolders(people[rows], least=below).shared(keys)
    return distinct[~is_shared]


def _having(side: Side, length: int, runs: Ints) -> Bools:
    keys, rows = Words.of(side.texts).runs(length)
    return np.bincount(rows[np.isin(keys, runs)], minlength=len(side.texts)) > 0


def _word_rows(side: Side) -> pl.DataFrame:
    words = side.texts.str.to_lowercase().str.extract_all(WORD).list.unique()
    return pl.DataFrame({"word": words, "person": side.people}).explode("word", empty_as_null=False).drop_nulls()


def _common_words(train: Side, twin: Side, names: frozenset[str]) -> list[tuple[str, float, float]]:
    """The commonest, and then those whose shares differ most. Only words that the twin has too are shown."""
    real = _word_rows(train).group_by("word").agg(real=pl.len() / len(train.texts), people=pl.col("person").n_unique())
    both = real.join(_word_rows(twin).group_by("word").agg(twin=pl.len() / len(twin.texts)), on="word")
    is_plain = ~pl.col("word").is_in(list(names)) & ~pl.col("word").str.contains(r"[\d_]")
    both = both.filter(is_plain & (pl.col("people") >= TextHolders.least)).sort("real", "word", descending=True)
    gap = (pl.col("real").sqrt() - pl.col("twin").sqrt()).abs()
    apart = both[SHOWN_WORDS:].sort(gap, "word", descending=True).head(SHOWN_WORDS // 2)
    return list(pl.concat([both[:SHOWN_WORDS], apart])["word", "real", "twin"].iter_rows())


def _samples(twin: Side, train: Side, real: Words, names: frozenset[str]) -> list[str]:
    """The twin's texts that have no name, no rare word and no rare run of the real ones."""
    is_unsafe = twin.texts.is_in(train.texts.implode()).to_numpy().copy()
    for length in (1, REPLAYED_RUN):
        is_unsafe |= _having(twin, length, _held(real, length, train.people, below=TextHolders.least))
    words = twin.texts.str.to_lowercase().str.extract_all(WORD)
    is_unsafe |= words.list.eval(pl.element().is_in(list(names))).list.any().to_numpy()
    is_unsafe |= twin.texts.str.contains(r"@|\d{5}|\d{3}\D\d{4}").to_numpy()
    return twin.texts.filter(~is_unsafe).head(SHOWN_SAMPLES).str.slice(0, LONGEST_SAMPLE).to_list()
