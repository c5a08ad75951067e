"""Training one variable's networks: Adam with weight decay, averaged weights, and early stopping."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.methods.chain import head
from tabtwin.methods.chain.encoding import Encoding, Outcomes
from tabtwin.methods.chain.network import Network, NetworkShape
from tabtwin.methods.chain.optimiser import Adam

BATCH_ROWS = 256
WARM_UP = 0.05  # of the steps
LAST_RATE = 0.02  # of the top learning rate
EPSILON_A_ROW = 1e-5  # gradients are summed over a batch, so Adam's epsilon grows with it
# The initial deviation of each layer's sums. Below 1, the activations start in their nearly linear part.
FIRST_LAYER_DEVIATION = 0.6
SECOND_LAYER_DEVIATION = 0.5
NORM_ROWS = 512  # enough to estimate the inputs' length
REGULARISE_EVERY = 4  # steps; decaying and averaging at each one would cost as much as the step
LARGE_WEIGHT = 0.2  # in the skip; pruning spares weights well above this


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The defaults were tuned by hand. After a change, check the detector and membership with benchmarks/run.py."""

    steps: int
    hidden: int = 40
    learning_rate: float = 0.008
    decay_epochs: float = 10.0  # the time constant of the weight decay, at the top learning rate
    skip_decay_epochs: float = 1.0
    validations: int = 18
    patience: int = 4  # validations without a gain
    overfitting_penalty: float = 0.08  # on each nat by which training rows fit better than validation rows
    least_gain_to_ensemble: float = 0.1  # in nats a row; a variable that gains less gets one network


@dataclass(frozen=True)
class TrainingRows:
    """One variable's inputs and outcomes. The rows are shuffled already, so a run of them is a random sample."""

    inputs: Floats
    outcomes: Outcomes
    choices: int

    @property
    def rows(self) -> int:
        return int(self.inputs.shape[1])

    def take(self, rows: slice | Ints) -> "TrainingRows":
        return TrainingRows(np.ascontiguousarray(self.inputs[:, rows]), self.outcomes[rows], self.choices)

    def log_likelihood(self, network: Network) -> float:
        """The mean over the rows."""
        likelihoods = head.overwrite_with_gradient(network.forward(self.inputs).outputs, self.choices, self.outcomes)
        return float(np.log(likelihoods + 1e-30).mean())


def train_ensemble(
    data: TrainingRows, encoding: Encoding, folds: list[slice], settings: Hyperparameters, rng: Rng
) -> list[Network]:
    """Each network is validated on another fold, so that together they learn from all the rows."""
    baseline = marginal_network(encoding, len(data.inputs))
    networks = []
    for fold in folds:
        network, gain = train(data, baseline, fold, settings, rng)
        networks.append(network)
        if gain < settings.least_gain_to_ensemble:
            break
    return networks


def marginal_network(encoding: Encoding, inputs: int) -> Network:
    """The network that gives the variable's own distribution, whatever its inputs."""
    outputs = np.log(encoding.shares / encoding.shares.max())
    if encoding.body:
        # These logistics add up to about a standard normal.
        centres = np.linspace(-1.8, 1.8, encoding.parameters.components)
        logits = -(centres**2) / 1.7
        log_scales = np.full(len(centres), -1.2)
        outputs = np.concatenate([outputs, logits, centres, log_scales])
    shape = NetworkShape(inputs, 0, len(outputs))
    network = Network.viewing(np.zeros(shape.weight_count, np.float32), shape)
    network.skip[:, 0] = outputs
    return network


def train(
    data: TrainingRows, baseline: Network, fold: slice, settings: Hyperparameters, rng: Rng
) -> tuple[Network, float]:
    """The best checkpoint, and its gain over the baseline. The rows of `fold` only validate."""
    validation_score = _Validation(data, fold, settings.overfitting_penalty)
    baseline_score = validation_score(baseline)
    best = baseline
    best_score = baseline_score
    misses = 0
    for checkpoint in _checkpoints(data, baseline, fold, settings, rng):
        score = validation_score(checkpoint)
        if score > best_score:
            best = checkpoint
            best_score = score
            misses = 0
        else:
            misses += 1
        if misses >= settings.patience:
            break
    return best, best_score - baseline_score


class _Validation:
    """The log-likelihood of the validation rows, less a penalty on overfitting, which is how a network memorises."""

    def __init__(self, data: TrainingRows, fold: slice, penalty: float) -> None:
        fold_rows = fold.stop - fold.start
        some_training_rows = (fold.stop + np.arange(min(data.rows - fold_rows, 2 * fold_rows))) % data.rows
        self._validation = data.take(fold)
        self._training = data.take(some_training_rows)
        self._penalty = penalty

    def __call__(self, network: Network) -> float:
        on_validation = self._validation.log_likelihood(network)
        on_training = self._training.log_likelihood(network)
        return on_validation - self._penalty * (on_training - on_validation)


def _checkpoints(
    data: TrainingRows, baseline: Network, fold: slice, settings: Hyperparameters, rng: Rng
) -> Iterator[Network]:
    """Train on the rows outside `fold`, and now and then yield the running average of the weights."""
    shape = baseline.shape._replace(hidden=settings.hidden)
    rows = data.rows - (fold.stop - fold.start)
    batch_rows = min(BATCH_ROWS, max(rows // 4, min(rows, 32)))
    epochs_a_step = batch_rows / rows
    weights = _initial_weights(shape, baseline, data.inputs, rng)
    weight_decay = _weight_decay(shape, REGULARISE_EVERY * epochs_a_step, settings)
    averaged = weights.copy()
    optimiser = Adam(weights, epsilon=EPSILON_A_ROW * batch_rows)
    network = Network.viewing(weights, shape)
    gradient = Network.viewing(optimiser.gradient, shape)
    batches = _batches(data.rows, fold, batch_rows, rng)
    for step in range(1, settings.steps + 1):
        batch = next(batches)
        activations = network.forward(data.inputs[:, batch])
        head.overwrite_with_gradient(activations.outputs, data.choices, data.outcomes[batch])
        network.backward(activations, gradient)
        schedule = _schedule(step / settings.steps)
        optimiser.step(settings.learning_rate * schedule)
        if step % REGULARISE_EVERY == 0:
            weights -= schedule * weight_decay * weights
            # A gradient of pure sampling noise keeps its sign by a share of about 1 / sqrt(batches an epoch).
            noise_drift = REGULARISE_EVERY * schedule * settings.learning_rate * math.sqrt(epochs_a_step)
            _prune(network.skip[:, 1:], noise_drift)
            averaged += (weights - averaged) * min(5 * REGULARISE_EVERY / step, 1)  # over the last fifth of the steps
        if step % max(settings.steps // settings.validations, 1) == 0:
            yield Network.viewing(averaged.copy(), shape)


def _schedule(progress: float) -> float:
    """A short warm-up, then a straight fall to nearly zero."""
    return min(progress / WARM_UP, 1 + LAST_RATE - progress)


def _initial_weights(shape: NetworkShape, baseline: Network, inputs: Floats, rng: Rng) -> Floats:
    """The output weights are zero, so training starts from the baseline's distribution."""
    weights = np.zeros(shape.weight_count, np.float32)
    network = Network.viewing(weights, shape)
    input_norm = math.sqrt(float(np.square(inputs[:, :NORM_ROWS]).sum(axis=0).mean()))
    network.first_layer[:] = rng.standard_normal(network.first_layer.shape) * FIRST_LAYER_DEVIATION / input_norm
    network.skip[:] = baseline.skip
    network.hidden_weights[:] = rng.standard_normal(network.hidden_weights.shape)
    network.hidden_weights[:] *= SECOND_LAYER_DEVIATION / math.sqrt(shape.hidden)
    return weights


def _weight_decay(shape: NetworkShape, epochs: float, settings: Hyperparameters) -> Floats:
    """The share that each weight loses in so many epochs. The biases on the constant input lose none."""
    decay = np.full(shape.weight_count, min(epochs / settings.decay_epochs, 0.5), np.float32)
    by_layer = Network.viewing(decay, shape)
    by_layer.skip[:] = min(epochs / settings.skip_decay_epochs, 0.5)
    by_layer.input_weights[:, 0] = 0
    return decay


def _batches(rows: int, fold: slice, batch_rows: int, rng: Rng) -> Iterator[slice | Ints]:
    """Runs of the rows outside the fold, going round from its end. A run needs no copy."""
    count = rows - (fold.stop - fold.start)
    while True:
        offset = fold.stop + rng.integers(count % batch_rows + 1)
        for start in offset + batch_rows * rng.permutation(count // batch_rows):
            first = int(start % rows)
            last = first + batch_rows
            yield slice(first, last) if last <= rows else np.arange(first, last) % rows


def _prune(weights: Floats, drift: float) -> None:
    """Pull small weights to zero by as much as Adam moves one that only sampling noise supports. Large ones stay."""
    limit = drift / (1 + np.square(weights / LARGE_WEIGHT))
    weights -= np.clip(weights, -limit, limit)
