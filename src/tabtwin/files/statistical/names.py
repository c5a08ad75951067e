"""The names that SAS, SPSS and Stata allow a variable."""

import itertools
import re
from collections.abc import Sequence

PATTERNS = {
    "sav": r"(?!(?i:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)$)[^\W\d_][\w.@#$]*(?<!\.)",
    "dta": r"(?!(_(all|b|coef|cons|n|N|pi|pred|rc|r_\w+|se|skip)"
    r"|byte|double|float|if|in|int|long|str[\dL]\w*|using|with)$)[^\W\d]\w{0,31}",
    "xport": r"(?ai)(?!_(all|character|error|n|numeric)_$)[^\W\d]\w{0,31}",
}
LONGEST_BYTES = 64
LONGEST_STEM = 27  # leaves room for a number


def allowed_names(given: Sequence[str], kind: str) -> list[str]:
    """Each name, or one like it. Only Stata tells capitals from small letters."""
    key = str if kind == "dta" else str.casefold
    owners = {key(name): name for name in reversed(given) if _is_allowed(name, kind)}
    taken = set(owners)
    names = []
    for name in given:
        if owners.get(key(name)) != name:
            stem = re.sub(r"(?a)\W+", "_", name).strip("_")[:LONGEST_STEM]
            stem = stem if _is_allowed(stem, kind) else f"v{stem}"
            options = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            name = next(option for option in options if key(option) not in taken)
            taken.add(key(name))
        names.append(name)
    return names


def _is_allowed(name: str, kind: str) -> bool:
    return bool(re.fullmatch(PATTERNS[kind], name)) and len(name.encode()) <= LONGEST_BYTES
