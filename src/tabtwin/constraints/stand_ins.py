"""Harmless values, for columns whose real ones cannot be modelled or must never be read."""

import datetime
import ipaddress
import re
import uuid
from collections.abc import Callable

import polars as pl

from tabtwin.constraints.range_ends import end_type
from tabtwin.tables.definitions import NUMBERS, ColumnDefinition, SqlType

NO_PASSWORD = "!"  # no hash has this form, so no password opens the account
SECRET = re.compile(
    r"((^|_)(pass|pwd?|salt)|pass(word|wd|phrase|code)|secret|token|(api|access|private|secret|encryption|session)_?key)"
    r"(_?(hash|digest|salt|enc\w*|crypt|md5|sha))?_?\d*$"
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
NUMBERED: dict[str, Callable[[int], str]] = {  # likewise; the addresses are reserved, or locally administered
    "inet6": lambda number: str(ipaddress.ip_address("2001:db8:1::") + number),
    "inet": lambda number: str(ipaddress.ip_address("240.0.0.0") + number),
    "cidr": lambda number: f"{ipaddress.ip_address('240.0.0.0') + number}/32",
    "macaddr": lambda number: "02:" + number.to_bytes(5).hex(":"),
    "point": "({},0)".format,
    "ltree": "n{}".format,
    "tsvector": "n{}".format,
    "oid": str,
}
IPV4 = r"10(\.(1?[0-9]{1,2}|2[0-4][0-9]|25[0-5])){3}"
IPV6 = "2001:db8::[0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,2}"
VALID = {  # of what is invented for these types
    "inet": f"^({IPV4}|{IPV6})$",
    "inet4": f"^{IPV4}$",
    "inet6": f"^{IPV6}$",
    "macaddr": "^[0-9a-f]{2}(:[0-9a-f]{2}){5}$",
    "macaddr8": "^[0-9a-f]{2}(:[0-9a-f]{2}){7}$",
}
MULTIRANGES = {
    "int4multirange": "integer",
    "int8multirange": "integer",
    "nummultirange": "decimal",
    "datemultirange": "date",
    "tsmultirange": "datetime",
    "tstzmultirange": "datetime",
}
LAST_DAY = 2_900_000  # from the year 2000; later ones have no date
SHAPES = {  # by a word in the type's name
    "collection": "GEOMETRYCOLLECTION(POINT(0 0))",
    "multipoint": "MULTIPOINT(0 0)",
    "multilinestring": "MULTILINESTRING((0 0,1 1))",
    "multipolygon": "MULTIPOLYGON(((0 0,0 1,1 1,0 0)))",
    "linestring": "LINESTRING(0 0,1 1)",
    "polygon": "POLYGON((0 0,0 1,1 1,0 0))",
    "point": "POINT(0 0)",
}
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


def names_secret(name: str) -> bool:
    words = re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return words != "pass" and bool(SECRET.search(words))


def names_password(name: str) -> bool:
    return names_secret(name) and bool(re.search("(?i)pass|pw", name)) and not re.search("(?i)salt|token", name)


def is_secret(column: ColumnDefinition) -> bool:
    is_long_enough = column.type.length is None or column.type.length > 5  # "pass" may be a grade
    can_hold_one = column.type.family in ("text", "binary", "uuid", "json", "array") and is_long_enough
    return can_hold_one and names_secret(column.name)


def is_opaque(own: SqlType) -> bool:
    if own.family == "range":
        return end_type(own) is None
    return own.family in ("binary", "other") or (own.item is not None and is_opaque(own.item))


def stand_in(own: SqlType) -> str | None:
    """As text, with bytes in hexadecimal. None where no valid value is known."""
    if own.family == "range" or own.native.endswith("multirange"):
        return _range(own, 1) or ("(,)" if own.family == "range" else "{(,)}")
    if own.family != "other":
        return NO_PASSWORD if own.family == "text" else str(NEUTRAL[own.family])
    if own.fields:
        return "(" + "," * (own.fields - 1) + ")"
    name = _type_name(own)
    size = _size(own) or 1
    if name.startswith(("geometry", "geography")):
        return next((shape for word, shape in SHAPES.items() if word in name), SHAPES["point"])
    if name.endswith("range"):
        return "(,)"
    if name.startswith(("vector", "halfvec")):
        return str([1] + [0] * (size - 1))
    if name.startswith("bit"):
        return "0" * size
    return next((value for start, value in BY_TYPE.items() if name.startswith(start)), None)


def neutral(own: SqlType) -> object:
    """For a cell that may not be empty, in a column that has nothing to give."""
    if own.labels:
        return own.labels[0]
    return stand_in(own) if own.family in ("other", "range") else NEUTRAL.get(own.family, 1)


def _type_name(own: SqlType) -> str:
    return own.native.lower().rpartition(".")[2]


def _size(own: SqlType) -> int | None:
    return next(map(int, re.findall(r"\((\d+)", own.native)), None)


def _range(own: SqlType, number: int) -> str | None:
    """A range or a multirange that holds one value."""
    family = own.item.family if own.item else MULTIRANGES.get(_type_name(own))
    if family in ("date", "datetime"):
        end = str(datetime.date(2000, 1, 1) + datetime.timedelta(min(number - 1, LAST_DAY)))
    elif family in (*NUMBERS, "text"):
        end = str(number)
    else:
        form = own.item and _form(own.item)
        end = (form and form(number)) or ""
    text = f"[{end},{end}]"
    return (text if own.family == "range" else f"{{{text}}}") if end else None


def _form(own: SqlType) -> Callable[[int], str | None] | None:
    """Turns different numbers into different values of the type."""
    if own.family == "range" or _type_name(own) in MULTIRANGES:
        return lambda number: _range(own, number)
    if own.family == "uuid":
        return lambda number: str(uuid.UUID(int=number, version=4))
    if own.family == "binary":
        return lambda number: f"{number:0{2 * min(_size(own) or 8, 16)}x}"
    if _type_name(own).startswith("bit"):
        return lambda number: f"{number:0{_size(own) or 1}b}"
    forms = (form for start, form in NUMBERED.items() if _type_name(own).startswith(start))
    return next(forms, None) if own.family == "other" and not own.fields else None


def distinct_stand_ins(own: SqlType, numbers: range) -> pl.Series | None:
    """A value for each of the numbers, as text. None where no valid ones are known."""
    form = _form(own)
    return form and pl.Series(map(form, numbers), dtype=pl.String)


def is_valid_invention(own: SqlType, values: pl.Series) -> pl.Series:
    """Whether the type takes each of these texts, which have only the shape of its real values."""
    if own.family == "uuid" or values.dtype != pl.String or _form(own) is None:
        return values.is_not_null()
    if own.family == "binary":
        return values.str.contains("^([0-9a-f]{2})+$") & (values.str.len_bytes() <= 2 * (_size(own) or 2**30))
    pattern = VALID.get(_type_name(own))
    return values.str.contains(pattern) if pattern else values.is_null()
