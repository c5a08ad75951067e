"""Rows as the vectors that the generator and the critic see."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.marginal import Marginal
from tabtwin.methods.chain.encoding import Encoding, normal_score

SCORE_SCALE = 0.5  # so that a change of quantity weighs about as much as a change of category
LEAST_ENTROPY = 0.1
INPUT_LOGIT = 7.0  # the logit by which the generator starts out preferring its input's category
LEAK = 0.2  # of the leaky rectifiers


@dataclass(frozen=True)
class Embedding:
    """Each variable's choice (a category, a point mass, missing or free) one-hot, then the free values' scores."""

    encodings: list[Encoding]

    @classmethod
    def of(cls, marginals: list[Marginal]) -> "Embedding":
        return cls([Encoding(marginal) for marginal in marginals])

    @property
    def sizes(self) -> list[int]:
        return [len(encoding.shares) for encoding in self.encodings]

    @property
    def scored(self) -> list[int]:
        return [at for at, encoding in enumerate(self.encodings) if encoding.body]

    def encode(self, values: Floats, rng: Rng) -> Floats:
        parts = [
            np.eye(len(encoding.shares), dtype=np.float32)[encoding.choices(own)]
            for encoding, own in zip(self.encodings, values, strict=True)
        ]
        for at in self.scored:
            body = self.encodings[at].body
            plain = np.nan_to_num(values[at])
            assert body
            start, end = body.ranks(plain, plain)
            # Rows with no free value get a random score, so that a row which gains one has a likely one.
            start = np.where(parts[at][:, -1] > 0, start, 0)
            end = np.where(parts[at][:, -1] > 0, end, 1)
            parts.append(
                SCORE_SCALE * normal_score(start + rng.random(len(plain)) * (end - start)).clip(-4, 4)[:, None]
            )
        return np.hstack(parts).astype(np.float32)

    def decode(self, outputs: Floats) -> Floats:
        """The largest output of each variable is its choice."""
        *blocks, scores = np.split(outputs, np.cumsum(self.sizes), axis=1)
        values = np.array(
            [
                np.append(encoding.masses, np.inf)[block.argmax(axis=1)]
                for encoding, block in zip(self.encodings, blocks, strict=True)
            ]
        )
        for at, score in zip(self.scored, scores.T, strict=True):
            body = self.encodings[at].body
            assert body
            values[at] = np.where(
                np.isinf(values[at]), body.quantile(ndtr(score.astype(float) / SCORE_SCALE)), values[at]
            )
        return values

    def weights(self, values: Floats) -> Floats:
        """For each coordinate, the inverse of its variable's entropy, scaled to a mean of 1 over the variables."""
        shares = [np.unique(own, return_counts=True)[1] / len(own) for own in values]
        inverse = np.array([1 / max(float(-share @ np.log(share)), LEAST_ENTROPY) for share in shares])
        inverse /= inverse.mean()
        return np.append(np.repeat(inverse, self.sizes), inverse[self.scored]).astype(np.float32)
