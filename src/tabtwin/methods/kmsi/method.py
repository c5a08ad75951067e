"""Fitting: measure the real matrix, choose the number of factors, and search for the intermediate matrix."""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Rng
from tabtwin.errors import TabtwinError
from tabtwin.methods import latent
from tabtwin.methods.kmsi.factors import parallel_analysis
from tabtwin.methods.kmsi.generator import Kmsi, ScoreBatch, Variant
from tabtwin.methods.kmsi.iteration import Search
from tabtwin.methods.protocol import Method, Training

SIMULATED_CELLS = 150_000  # in each trial of the search, which bounds its time
MEASURED_ROWS = 50_000
STEP_SHARE = 0.2  # of the real rows, in each draw under step merging, as published


@dataclass(frozen=True, kw_only=True)
class SiSettings:
    factors: int = 0  # 0: by parallel analysis
    trials: int = 5
    multiplier: float = 1.0
    step_merging: bool = False


@dataclass(frozen=True, kw_only=True)
class KmsiSettings(SiSettings):
    multiplier: float = 2.0
    published: bool = False


def fit_si(data: Training, settings: SiSettings, rng: Rng) -> Kmsi:
    return _fit("si", data, settings, rng)


def fit_kmsi(data: Training, settings: KmsiSettings, rng: Rng) -> Kmsi:
    if settings.step_merging and not settings.published:
        raise TabtwinError(
            "step_merging joins whole batches, so it needs the setting published=true, or the si method."
        )
    return _fit("published" if settings.published else "signed", data, settings, rng)


def _fit(variant: Variant, data: Training, settings: SiSettings, rng: Rng) -> Kmsi:
    marginals = data.marginals
    axes = latent.ordered_axes(marginals, data.values, data.target) if variant == "signed" else _alphabetical_axes(data)
    unfitted = Kmsi(
        variant=variant,
        axes=axes,
        target=np.zeros(0),
        factors=0,
        trials=settings.trials,
        multiplier=settings.multiplier,
        step_rows=max(round(STEP_SHARE * data.rows), 2) if settings.step_merging else 0,
        search=Search(np.zeros(0), []),
    )
    columns = unfitted.columns(marginals, data.values[:, rng.permutation(data.rows)[:MEASURED_ROWS]])
    batch_rows = int(np.clip(SIMULATED_CELLS // len(axes), 2_000, 10_000))
    factors = min(settings.factors, len(axes)) or parallel_analysis(columns[:, :batch_rows], unfitted.measure, rng)
    factor_counts = [factors]
    if variant == "signed" and not settings.factors and factors < len(axes) < data.rows / 3:
        factor_counts.append(len(axes))  # with enough rows, the full matrix may do better than any few factors
    fits = []
    for count in factor_counts:
        model = replace(unfitted, target=unfitted.measure(columns), factors=count)
        fits.append(replace(model, search=model.tuned(marginals, ScoreBatch(model, marginals, batch_rows, rng))))
    return min(fits, key=lambda fit: min(fit.search.history))


def _alphabetical_axes(data: Training) -> list[latent.Axis]:
    axes = latent.plain_axes(data.marginals)
    for at, axis in enumerate(axes):
        if axis.variable in data.alphabets:
            places = np.append(data.alphabets[axis.variable], np.inf)
            codes = np.nan_to_num(data.marginals[axis.variable].levels, nan=-1).astype(int)
            axes[at] = latent.Axis(axis.variable, np.argsort(places[codes], kind="stable"))
    return axes


KMSI = Method(
    fit=fit_kmsi, generator=Kmsi, settings=KmsiSettings, column_defaults={"marginal": "kde"}, uses_context=True
)
SI = Method(fit=fit_si, generator=Kmsi, settings=SiSettings, column_defaults={"marginal": "bootstrap"})
