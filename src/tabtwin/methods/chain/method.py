"""Fitting a chain: order the variables, lay out their inputs, train each one's networks, and calibrate."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tabtwin.arrays import Floats, Rng, even_ranks
from tabtwin.methods.chain.conditional import Conditional, ConditionalDraw
from tabtwin.methods.chain.encoding import Encoding
from tabtwin.methods.chain.folds import shuffled_folds
from tabtwin.methods.chain.generator import Chain
from tabtwin.methods.chain.heaps import with_heaps
from tabtwin.methods.chain.inputs import Inputs
from tabtwin.methods.chain.moment_matching import Moments
from tabtwin.methods.chain.ordering import chain_order, choose_parents
from tabtwin.methods.chain.prior import with_prior_rows
from tabtwin.methods.chain.terms import MomentLimits
from tabtwin.methods.chain.training import Hyperparameters, TrainingRows, marginal_network
from tabtwin.methods.chain.variable_fit import VariableFit
from tabtwin.methods.copies import copied_values
from tabtwin.methods.protocol import Method, Training
from tabtwin.processes import map_in_processes
from tabtwin.threads import worker_count

MOST_INPUT_CELLS = 1.2e8  # over all training rows; at four bytes each, about 500 MB
CALIBRATION_ROWS = 12_000
FEWEST_CALIBRATION_ROWS = 2_000
# For 10,000 rows and up to 30 variables. Twice as many gain little, as `best` shows in docs/benchmarks.md.
USUAL_STEPS = 900
TARGET_HIDDEN = 64
STEPS_WORTH_A_PROCESS = 6_000  # over all variables; another process takes about a second to start


@dataclass(frozen=True, kw_only=True)
class Effort:
    steps: float  # as a multiple of the usual
    networks: int
    target_networks: int
    networks_given_context: int = 1  # these have many inputs, and more of them gain nothing that a detector sees


EFFORTS = {
    "fast": Effort(steps=0.35, networks=1, target_networks=1),
    "normal": Effort(steps=1, networks=3, target_networks=4),
    "best": Effort(steps=2, networks=6, target_networks=8, networks_given_context=3),
}


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    effort: Literal["fast", "normal", "best"] = "normal"


@dataclass(frozen=True)
class TrainingSet:
    """Shuffled rows, with the variables in the chain's order."""

    values: Floats
    inputs: Inputs
    folds: list[slice]
    people: Floats  # each row's share of its person
    mixed_units: frozenset[int]  # variables

    @classmethod
    def of(cls, data: Training, order: list[int], encodings: list[Encoding], rng: Rng) -> "TrainingSet":
        """The residuals among the inputs are still to be written."""
        most_rows = int(MOST_INPUT_CELLS / sum(encoding.width for encoding in encodings))
        rows, folds = shuffled_folds(data.groups, most_rows, rng)
        by_variable = data.values[:, rows]
        values = by_variable[order]
        inputs = Inputs(encodings, len(rows))
        for position, encoding in enumerate(encodings):
            copied = copied_values(values[position], data.copies.get(order[position], []), by_variable)
            inputs.write(position, values[position], encoding.choices(values[position]), copied)
        people = data.real.person_numbers[rows]
        shares = (1 / np.bincount(people)[people]).astype(np.float32)
        return cls(values, inputs, folds, shares, data.mixed_units)

    def write_residual(self, position: int, conditional: Conditional) -> None:
        predictors = self.inputs.of_parents(position, conditional.parents)
        choices = self.inputs.encodings[position].choices(self.values[position])
        self.inputs.write_residual(position, predictors, conditional.residual_weights, choices)

    def dataset(self, position: int, conditional: Conditional) -> TrainingRows:
        encoding = self.inputs.encodings[position]
        predictors = self.inputs.of_parents(position, conditional.parents)
        return TrainingRows(predictors, encoding.outcomes(self.values[position]), len(encoding.shares))

    def moments(self, position: int, conditional: Conditional, limits: MomentLimits) -> Moments:
        return Moments(
            data=self.dataset(position, conditional),
            values=self.inputs.matched_scale(position, has_mixed_units=conditional.variable in self.mixed_units),
            parents=[self.inputs.encodings[parent] for parent in conditional.parents],
            people=self.people,
            limits=limits,
        )


def fit_chain(data: Training, settings: ChainSettings, rng: Rng) -> Chain:
    by_variable = [
        Encoding.fitted(marginal, data.rows, only_read=variable in data.context)
        for variable, marginal in enumerate(data.marginals)
    ]
    by_variable = with_heaps(by_variable, data.values, sorted(set(range(len(by_variable))) - data.context))
    order = chain_order(by_variable, data.target, data.context)
    encodings = [by_variable[variable] for variable in order]
    real = TrainingSet.of(data, order, encodings, rng)
    conditionals = _untrained(real, order, data)
    training_sets = [real] * len(order)
    if len(order) > 1 and not data.context and (augmented := with_prior_rows(data, rng)):
        # Only the target, which is last, learns from the prior's rows.
        for_target = TrainingSet.of(augmented, order, encodings, rng)
        for position, conditional in enumerate(conditionals):
            for_target.write_residual(position, conditional)
        parents = choose_parents(for_target.inputs.matrix, for_target.inputs.blocks)[-1]
        conditionals[-1] = replace(conditionals[-1], parents=parents)
        training_sets[-1] = for_target
    conditionals = _trained(conditionals, training_sets, data, EFFORTS[settings.effort], rng)
    return Chain(_calibrated(conditionals, real, rng))


def _untrained(real: TrainingSet, order: list[int], data: Training) -> list[Conditional]:
    """Choose each variable's parents and fit its residual, which completes the inputs."""
    inputs = real.inputs
    given = len(data.context)
    conditionals = []
    for position, parents in enumerate(choose_parents(inputs.matrix, inputs.blocks, given)):
        encoding = inputs.encodings[position]
        residual_weights = None
        if given <= position < len(order) - 1:  # nothing reads the last one's inputs
            choices = encoding.choices(real.values[position])
            residual_weights = inputs.fit_residual(position, inputs.of_parents(position, parents), choices)
        conditional = Conditional(
            variable=order[position],
            encoding=encoding.parameters,
            parents=parents,
            residual_weights=residual_weights,
            copies=data.copies.get(order[position], []),
        )
        real.write_residual(position, conditional)
        conditionals.append(conditional)
    return conditionals


def _trained(
    conditionals: list[Conditional], training_sets: list[TrainingSet], data: Training, effort: Effort, rng: Rng
) -> list[Conditional]:
    """Every variable's inputs are real values, so the variables train independently, on several cores."""
    count = len(conditionals)
    real = training_sets[0]
    drawn = count - len(data.context)
    steps = _steps(effort, real.values.shape[1], drawn)
    streams = rng.spawn(count)
    parents = [conditional.parents for conditional in conditionals]
    limits = MomentLimits.of(real.inputs.encodings, parents, float(real.people.sum()), data.min_count)

    def job(from_end: int) -> Callable[[], Conditional]:
        position = count - 1 - from_end  # the last ones are the slowest, so they start first
        conditional = conditionals[position]
        training_set = training_sets[position]
        encoding = training_set.inputs.encodings[position]
        if conditional.variable in data.context:
            return functools.partial(replace, conditional, networks=[])
        if position == 0:
            return functools.partial(replace, conditional, networks=[marginal_network(encoding, inputs=1)])
        settings = Hyperparameters(steps=round(steps))
        networks = effort.networks_given_context if data.context else effort.networks
        if conditional.variable == data.target:
            settings = replace(settings, hidden=TARGET_HIDDEN, least_gain_to_ensemble=-np.inf)
            networks = effort.target_networks
        moments = real.moments(position, conditional, limits)
        return VariableFit(
            conditional=conditional,
            encoding=encoding,
            data=moments.data if training_set is real else training_set.dataset(position, conditional),
            folds=list(itertools.islice(itertools.cycle(training_set.folds), networks)),
            settings=settings,
            moments=moments,
            has_context=bool(data.context),
            rng=streams[position],
        )

    from_end = map_in_processes(
        job,
        count,
        workers=worker_count() - 1 if steps * drawn >= STEPS_WORTH_A_PROCESS else 0,
        on_done=lambda done: data.progress(f"Learning the columns ({min(done, drawn)} of {drawn})"),
    )
    return from_end[::-1]


def _steps(effort: Effort, rows: int, variables: int) -> float:
    """More rows bear more steps. A wide table gets fewer for each variable, which bounds the time."""
    for_rows = float(np.clip((rows / 10_000) ** 0.4, 0.3, 3))
    for_width = min((30 / variables) ** 0.5, 1)
    return float(USUAL_STEPS * effort.steps * for_rows * for_width)


def _calibrated(conditionals: list[Conditional], real: TrainingSet, rng: Rng) -> list[Conditional]:
    """Draw rows along the chain, and correct each variable on the drawn ones before it, where the errors add up."""
    encodings = real.inputs.encodings
    affordable = int(MOST_INPUT_CELLS / 4 / sum(encoding.width for encoding in encodings))
    rows = min(CALIBRATION_ROWS, max(affordable, FEWEST_CALIBRATION_ROWS))
    inputs = Inputs(encodings, rows)
    values = np.empty((len(conditionals), rows))
    ranks = even_ranks(len(conditionals), rows, rng)
    calibrated = []
    for position, (conditional, encoding) in enumerate(zip(conditionals, encodings, strict=True)):
        predictors = inputs.of_parents(position, conditional.parents)
        if conditional.networks:
            conditional = conditional.calibrated(predictors, encoding, rng)
            drawn = conditional.draw(predictors, encoding, ranks[position], rng)
        else:
            given = np.resize(real.values[position], rows)
            drawn = ConditionalDraw(given, encoding.choices(given))
        values[conditional.variable] = drawn.values
        inputs.write(position, drawn.values, drawn.choices, copied_values(drawn.values, conditional.copies, values))
        inputs.write_residual(position, predictors, conditional.residual_weights, drawn.choices)
        calibrated.append(conditional)
    return calibrated


CHAIN = Method(
    fit=fit_chain, generator=Chain, settings=ChainSettings, uses_context=True, draws_histories=True, finds_groups=True
)
