"""The trained generator as plain arrays, and the rows that feed it."""

import importlib.util
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.errors import TabtwinError
from tabtwin.methods.adsgan.embedding import INPUT_LOGIT, LEAK, Embedding
from tabtwin.methods.chain.generator import Chain
from tabtwin.methods.chain.method import ChainSettings, fit_chain
from tabtwin.methods.protocol import Context, Draw, Method, Training


@dataclass(frozen=True, kw_only=True)
class AdsganSettings:
    lambda_: float = 0.1  # the weight of the identifiability loss
    steps: int = 0  # of the generator; 0: by the table's size


@dataclass(frozen=True)
class Adsgan:
    """The generator changes a row. A model may hold no real row, so a chain supplies them."""

    input_chain: Chain
    layers: list[Floats]  # each (inputs + 1, outputs), with the bias last
    device: str

    def perturb(self, marginals: list[Marginal], values: Floats, rng: Rng) -> Floats:
        embedding = Embedding.of(marginals)
        rows = embedding.encode(values, rng)
        choices = sum(embedding.sizes)
        hidden = np.hstack(
            [rows, rng.standard_normal((len(rows), len(self.layers[0]) - 1 - rows.shape[1]), np.float32)]
        )
        for layer in self.layers:
            outputs = hidden @ layer[:-1] + layer[-1]
            hidden = np.maximum(outputs, LEAK * outputs)
        outputs[:, :choices] += INPUT_LOGIT * rows[:, :choices] + rng.gumbel(size=(len(rows), choices))
        outputs[:, choices:] += rows[:, choices:]
        return embedding.decode(outputs)

    def embed(self, marginals: list[Marginal], values: Floats, rng: Rng) -> Floats:
        return Embedding.of(marginals).encode(values, rng)

    def draw(self, marginals: list[Marginal], rows: int, rng: Rng, context: Context) -> Draw:
        fed, weights = self.input_chain.draw(marginals, rows, rng, context)
        values = self.perturb(marginals, fed, rng)
        values[list(context)] = fed[list(context)]
        return Draw(values, weights)

    def describe(self) -> list[str]:
        size = sum(layer.size for layer in self.layers)
        return [
            f"Holds a generator of {size:,} weights, trained on the {self.device}, and a chain that feeds it.",
            *self.input_chain.describe(),
        ]


def check_installed() -> None:
    if importlib.util.find_spec("torch") is None:
        raise TabtwinError('The adsgan method needs PyTorch. Install the extra for it: pip install "tabtwin[gan]"')


def fit_adsgan(data: Training, settings: AdsganSettings, rng: Rng) -> Adsgan:
    from tabtwin.methods.adsgan.training import train

    input_chain = fit_chain(data, ChainSettings(), rng)
    embedding = Embedding.of(data.marginals)
    steps = settings.steps or int(np.clip(data.rows // 20, 50, 1_000))
    rows = embedding.encode(data.values, rng)
    weights = embedding.weights(data.values)
    layers, device = train(
        rows,
        sizes=embedding.sizes,
        weights=weights,
        lambda_=settings.lambda_,
        steps=steps,
        rng=rng,
        progress=data.progress,
    )
    return Adsgan(input_chain, layers, device)


ADSGAN = Method(
    fit=fit_adsgan, generator=Adsgan, settings=AdsganSettings, uses_context=True, check_installed=check_installed
)
