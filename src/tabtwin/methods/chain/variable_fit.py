"""The whole fit of one variable, which may run in another process. It imports little, so that one starts quickly."""

from dataclasses import dataclass, replace

from tabtwin.arrays import Rng
from tabtwin.methods.chain.conditional import Conditional
from tabtwin.methods.chain.encoding import Encoding
from tabtwin.methods.chain.linear_start import LinearStart
from tabtwin.methods.chain.moment_matching import Moments
from tabtwin.methods.chain.network import Network
from tabtwin.methods.chain.training import Hyperparameters, TrainingRows, train_ensemble


@dataclass(frozen=True, kw_only=True)
class VariableFit:
    conditional: Conditional
    encoding: Encoding
    data: TrainingRows
    folds: list[slice]  # one for each network
    settings: Hyperparameters
    moments: Moments
    has_context: bool
    rng: Rng

    def __call__(self) -> Conditional:
        trained = replace(self.conditional, networks=self._networks())
        return self.moments.matched(trained, self.encoding, self.rng)

    def _networks(self) -> list[Network]:
        is_quantity = self.encoding.body and self.encoding.marginal.bins
        start = LinearStart.fitted(self.data, sparse=self.has_context) if is_quantity else None
        data = start.residuals(self.data) if start else self.data
        networks = train_ensemble(data, self.encoding, self.folds, self.settings, self.rng)
        return [start.added_to(network, data.choices) for network in networks] if start else networks
