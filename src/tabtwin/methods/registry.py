"""The methods by name, and their settings."""

import dataclasses
import functools
import math
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tabtwin.arrays import Rng
from tabtwin.errors import TabtwinError, unknown
from tabtwin.methods.adsgan.generator import Adsgan, AdsganSettings, fit_adsgan
from tabtwin.methods.binagg import Binagg, BinaggSettings
from tabtwin.methods.chain.generator import Chain, ChainSettings, fit_chain
from tabtwin.methods.kmsi.generator import Kmsi, KmsiSettings, SiSettings, fit_kmsi, fit_si
from tabtwin.methods.linear import Linear, LinearSettings, fit_linear
from tabtwin.methods.marginals.fitting import MarginalsSettings
from tabtwin.methods.marginals.generator import ProductMixture
from tabtwin.methods.protocol import Training

Fitted = Chain | Linear | Kmsi | Adsgan | ProductMixture | Binagg


@dataclass(frozen=True)
class Method:
    fit: Callable[[Training, Any, Rng], Fitted]
    settings: type
    column_defaults: dict[str, object] = field(default_factory=dict)


METHODS = {
    "chain": Method(fit_chain, ChainSettings),
    "copula": Method(functools.partial(fit_linear, "copula"), LinearSettings),
    "gaussian": Method(functools.partial(fit_linear, "gaussian"), LinearSettings),
    "independent": Method(functools.partial(fit_linear, "independent"), LinearSettings),
    "kmsi": Method(fit_kmsi, KmsiSettings, {"marginal": "kde"}),
    "si": Method(fit_si, SiSettings, {"marginal": "bootstrap"}),
    "adsgan": Method(fit_adsgan, AdsganSettings),
}
PRIVATE_SETTINGS: dict[str, type] = {"marginals": MarginalsSettings, "binagg": BinaggSettings}


def split_settings(given: Mapping[str, object], method: str, *kinds: type) -> list[Any]:
    """One object of each kind, from settings that are typed values or the text of a command line."""
    names = {field.name.rstrip("_"): field.name for kind in kinds for field in dataclasses.fields(kind)}
    given = {str(key).replace("-", "_").rstrip("_"): value for key, value in given.items()}
    for key in sorted(given.keys() - names):
        raise unknown(f"{method} setting", key, names)
    given = {names[key]: value for key, value in given.items()}
    hints = [typing.get_type_hints(kind) for kind in kinds]
    return [
        kind(**{key: _typed(key, value, types[key]) for key, value in given.items() if key in types})
        for kind, types in zip(kinds, hints, strict=True)
    ]


def _typed(key: str, value: object, hint: Any) -> object:
    text = str(value).strip().lower()
    options = typing.get_args(hint) if typing.get_origin(hint) is Literal else ("true", "false") if hint is bool else ()
    if options:
        if text not in options:
            raise TabtwinError(f"The setting {key} takes {', '.join(options)}, and not {value!r}.")
        return text == "true" if hint is bool else text
    try:
        number = hint(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e7:
        raise TabtwinError(f"The setting {key} takes a{' whole' * (hint is int)} number of 0 or more, not {value!r}.")
    return number
