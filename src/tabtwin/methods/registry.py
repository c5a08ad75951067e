"""The methods by name. Each is imported when it is first used."""

import pkgutil
from typing import TYPE_CHECKING

from tabtwin.errors import unknown

if TYPE_CHECKING:
    from tabtwin.methods.protocol import Method, PrivateMethod

# Model files hold these names, so a released one never changes.
METHODS = {
    "chain": "tabtwin.methods.chain.method:CHAIN",
    "copula": "tabtwin.methods.linear:COPULA",
    "gaussian": "tabtwin.methods.linear:GAUSSIAN",
    "independent": "tabtwin.methods.linear:INDEPENDENT",
    "kmsi": "tabtwin.methods.kmsi.method:KMSI",
    "si": "tabtwin.methods.kmsi.method:SI",
    "adsgan": "tabtwin.methods.adsgan.generator:ADSGAN",
    "marginals": "tabtwin.methods.marginals.method:MARGINALS",
    "binagg": "tabtwin.methods.binagg:BINAGG",
}
DEFAULT = "chain"
PRIVATE_DEFAULT = "marginals"  # where each person has one row
SIMULATION = "simulation"  # where they have more; it works on whole people, so `linked/private/` has it
NAMES = [*METHODS, SIMULATION]


def method_named(name: str) -> "Method | PrivateMethod":
    if name not in METHODS:
        raise unknown("method", name, NAMES)
    method: Method | PrivateMethod = pkgutil.resolve_name(METHODS[name])
    return method


def is_private(name: str) -> bool:
    from tabtwin.methods.protocol import PrivateMethod

    return name == SIMULATION or isinstance(method_named(name), PrivateMethod)
