import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from support import fit, share, twin

import tabtwin
from tabtwin.methods.chain import head
from tabtwin.methods.chain.encoding import Encoding, Outcomes
from tabtwin.methods.chain.given_inputs import GivenInputs
from tabtwin.methods.chain.network import Network, NetworkShape


def problem(choices, components, rows=40):
    rng = np.random.default_rng(0)
    shape = NetworkShape(6, 5, choices + 3 * components)
    inputs = np.vstack([np.ones(rows), rng.normal(size=(5, rows))])
    outcomes = Outcomes(rng.integers(choices, size=rows), rng.normal(size=rows), rng.choice([1e-4, 0.1, 2], rows))
    return rng.normal(0, 0.2, shape.weight_count), shape, inputs, outcomes


@pytest.mark.parametrize(("choices", "components"), [(4, 0), (1, 3), (3, 2)])
def test_the_gradient_agrees_with_finite_differences(choices, components):
    weights, shape, inputs, outcomes = problem(choices, components)

    def loss(flat):
        return -np.log(
            head.overwrite_with_gradient(Network.viewing(flat, shape).forward(inputs).outputs, choices, outcomes)
        ).sum()

    network, gradient = Network.viewing(weights, shape), np.zeros_like(weights)
    kept = network.forward(inputs)
    head.overwrite_with_gradient(kept.outputs, choices, outcomes)
    network.backward(kept, Network.viewing(gradient, shape))
    numeric = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    assert gradient == pytest.approx(numeric, abs=1e-5)


def test_the_fused_float32_likelihood_equals_the_plain_formula():
    weights, shape, inputs, outcomes = problem(3, 2)
    outputs = Network.viewing(weights, shape).forward(inputs).outputs
    logits, parts, centres, scales = np.split(outputs, [3, 5, 7])
    ends = [expit((end - centres) / np.exp(scales)) for end in (outcomes.low, outcomes.low + outcomes.width)]
    interval = (softmax(parts, axis=0) * (ends[1] - ends[0])).sum(axis=0)
    plain = softmax(logits, axis=0)[outcomes.choice, np.arange(40)] * np.where(outcomes.choice == 2, interval, 1)
    single = Outcomes(outcomes.choice, outcomes.low.astype(np.float32), outcomes.width.astype(np.float32))
    assert head.overwrite_with_gradient(outputs.astype(np.float32), 3, single) == pytest.approx(plain, rel=1e-3)


def test_a_ring_and_an_exclusive_or_are_learned_where_a_copula_fails():
    rng, rows = np.random.default_rng(0), 3_000
    angle, a, b = rng.uniform(0, 2 * np.pi, rows), rng.random(rows) < 0.5, rng.random(rows) < 0.5
    x, y = rng.normal(1, 0.03, rows) * [np.cos(angle), np.sin(angle)]
    real = pl.DataFrame({"x": x, "y": y, "a": a, "b": b, "c": (a ^ b) ^ (rng.random(rows) < 0.02)})

    def scores(drawn):
        return share(((drawn["x"] ** 2 + drawn["y"] ** 2).sqrt() - 1).abs() < 0.12), share(
            (drawn["a"] ^ drawn["b"]) == drawn["c"]
        )

    assert min(scores(twin(real))) > 0.93
    assert max(scores(twin(real, "copula"))) < 0.6


def test_a_small_table_is_not_memorised():
    real = tabtwin.example_table(1_300, seed=3)
    result = tabtwin.audit(real[:300], twin(real[:300], rows=3_000), real[300:]).to_dict()["privacy"]
    assert result["exact_copies"]["count"] == 0
    assert result["attacks"]["distance"] < 0.62


def test_a_small_table_keeps_a_class_that_many_columns_each_hint_at():
    rng = np.random.default_rng(0)
    sick = rng.random(250) < 0.5
    real = pl.DataFrame((rng.normal(size=(250, 12)) + 0.4 * sick[:, None]).round(2)).with_columns(sick=pl.Series(sick))

    def signal(table):
        return np.corrcoef(table.drop("sick").sum_horizontal(), table["sick"])[0, 1]

    assert signal(twin(real, rows=5_000, target="sick")) > 0.72 * signal(real)


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_each_effort_gives_a_usable_twin(effort):
    drawn = twin(tabtwin.example_table(1_000)["age", "systolic"], effort=effort)
    assert np.corrcoef(drawn["age"], drawn["systolic"])[0, 1] > 0.5


def test_given_inputs_are_those_that_each_encoding_writes():
    table = fit(tabtwin.example_table(1_000), effort="fast").fitted.lone.table
    rng = np.random.default_rng(0)
    marginals = list(table.variables.marginals.values())
    encodings = [Encoding.fitted(marginal, 1_000) for marginal in marginals]
    parts = [np.zeros((encoding.width, 300), np.float32) for encoding in encodings]
    columns = [marginal.draw(300, rng) for marginal in marginals]
    for encoding, own, part in zip(encodings, columns, parts, strict=True):
        encoding.write_inputs(own, encoding.choices(own), part)
    slow = np.vstack(parts)
    fast = np.zeros((1 + len(slow), 300), np.float32)
    GivenInputs(encodings).write(np.array(columns), fast)
    assert fast[1:] == pytest.approx(slow, abs=1e-4)
