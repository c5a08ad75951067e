"""Harmless values, for columns whose real ones cannot be modelled or must never be read."""

import datetime
import re

from tabtwin.tables.constraints.definitions import ColumnDefinition, SqlType

NO_PASSWORD = "!"  # no hash has this form, so no password opens the account
SECRET = re.compile(
    r"(^|_)(pass(word|wd|phrase|code)?|pwd?|secret|salt|(api|access|private|secret|encryption|session)_?key"
    r"|(api|access|auth\w*|refresh|reset|session|confirmation|remember|unlock|verification|password)_?token)"
    r"(_?(hash|digest|salt|enc\w*|crypt|md5|sha))?$"
)
BY_TYPE = {  # by how the type's name starts
    "tsvector": "",
    "tsquery": "",
    "hstore": "",
    "ltree": "a",
    "inet6": "2001:db8::1",
    "inet": "192.0.2.1",
    "cidr": "192.0.2.0/24",
    "macaddr": "00:00:5e:00:53:00",
    "xml": "<empty/>",
    "point": "(0,0)",
    "circle": "<(0,0),1>",
    "line": "{1,1,0}",
    "lseg": "((0,0),(1,1))",
    "box": "((0,0),(1,1))",
    "path": "((0,0),(1,1))",
    "polygon": "((0,0),(0,1),(1,1))",
    "time": "00:00:00+00",
    "oid": "0",
}
SHAPES = {"linestring": "LINESTRING(0 0,1 1)", "polygon": "POLYGON((0 0,0 1,1 1,0 0))", "point": "POINT(0 0)"}
NEUTRAL = {
    "boolean": False,
    "uuid": "00000000-0000-4000-8000-000000000000",
    "date": datetime.date(2000, 1, 1),
    "datetime": datetime.datetime(2000, 1, 1),
    "time": datetime.time(),
    "interval": datetime.timedelta(),
    "json": "{}",
    "array": "[]",
    "binary": "00",
    "text": "x",
}


def is_secret(column: ColumnDefinition) -> bool:
    words = re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", column.name).lower()
    is_long_enough = column.type.length is None or column.type.length > 5  # "pass" may be a grade
    return (
        column.type.family in ("text", "binary") and is_long_enough and words != "pass" and bool(SECRET.search(words))
    )


def is_opaque(own: SqlType) -> bool:
    return own.family in ("binary", "other") or (own.item is not None and is_opaque(own.item))


def stand_in(own: SqlType) -> str | None:
    """As text, with bytes in hexadecimal. None where no valid value is known."""
    if own.family != "other":
        return NO_PASSWORD if own.family == "text" else str(NEUTRAL[own.family])
    name = own.native.lower().rpartition(".")[2]
    size = int(next(iter(re.findall(r"\d+", name)), 1))
    if name.startswith(("geometry", "geography")):
        return next((shape for word, shape in SHAPES.items() if word in name), SHAPES["point"])
    if name.endswith("range"):
        return "{}" if "multi" in name else "empty"
    if name.startswith(("vector", "halfvec")):
        return str([1] + [0] * (size - 1))
    if name.startswith("bit"):
        return "0" * size
    return next((value for start, value in BY_TYPE.items() if name.startswith(start)), None)


def neutral(own: SqlType) -> object:
    """For a cell that may not be empty, in a column that has nothing to give."""
    if own.labels:
        return own.labels[0]
    return stand_in(own) if own.family == "other" else NEUTRAL.get(own.family, 1)
