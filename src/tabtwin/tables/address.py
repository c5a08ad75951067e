"""Where a database is. The password is kept apart from all that is ever shown."""

import itertools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from tabtwin.errors import TabtwinError
from tabtwin.paths import database_bytes
from tabtwin.tables.definitions import System

SUFFIXES: dict[str, System] = {
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".db3"), "sqlite"),
    **dict.fromkeys((".duckdb", ".ddb"), "duckdb"),
}
SCHEMES: dict[str, System] = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
SIGNATURES: dict[System, bytes] = {"sqlite": rb"SQLite format 3\0", "duckdb": rb"(?s).{8}DUCK"}
# pathlib drops the second slash.
URL = re.compile(r"(?s)(?P<scheme>[A-Za-z][\w+:-]+?)://?(?P<rest>.*)")
HOST = r"(\[[^]]*\]|[^:/?@,]*)(?::(\d{1,5}))?"
SERVER = rf"(?P<hosts>{HOST}(,{HOST})*)(/(?P<database>[^/?@]*))?"
# A password may hold any sign unescaped, so the last @ ends it, unless that one lies in the settings.
PLAIN = re.compile(rf"(?s)((?P<login>[^/?]*)@)?{SERVER}(\?(?P<settings>[\w-]+=.*))?")
LOOSE = re.compile(rf"(?s)(?P<login>.*)@{SERVER}(\?(?P<settings>[^@]*))?")
KEYWORD = re.compile(r"(?s)\s*([a-z_]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*+|$))\s*")
NAMING_KEYWORDS = re.compile(r"(^|\s)(dbname|service|password)\s*=|(^|\s)host(addr)?\s*=.*\s\w+\s*=")


@dataclass(frozen=True, kw_only=True)
class Address:
    system: System
    path: Path | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    host: str = ""  # several have commas between them, and so have their ports
    port: str = ""
    database: str = ""
    schema: str = ""
    settings: dict[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        if self.path:
            return str(self.path)
        scheme = next(scheme for scheme, system in SCHEMES.items() if system == self.system)
        user = f"{self.user}@" if self.user else ""
        pairs = itertools.zip_longest(self.host.split(","), self.port.split(","), fillvalue="")
        hosts = ((f"[{host}]" if ":" in host else host) + f":{port}" * bool(port) for host, port in pairs)
        return f"{scheme}://{user}{','.join(hosts)}/{self.database}"

    @property
    def title(self) -> str:
        """A name for files that are about it."""
        return self.path.stem if self.path else re.sub(r"[^\w-]+", "_", self.database) or "database"


def address_of(location: object) -> Address | None:
    """None for what is no database."""
    if not isinstance(location, str | os.PathLike):
        return None
    text = os.fspath(location)
    if KEYWORD.match(text) and NAMING_KEYWORDS.search(text) and not os.path.lexists(text):
        return _with_settings("postgres", _keywords(text))
    url = URL.fullmatch(text)
    if url and not os.path.lexists(text):
        scheme = url["scheme"].lower().removeprefix("jdbc:").partition("+")[0]
        # Another scheme is left to the formats, whose errors quote it, unless it may hold a password.
        is_ours = scheme in SCHEMES or scheme in SIGNATURES or re.search("[@=]", url["rest"])
        return _server(scheme, url["rest"]) if is_ours else None
    path = Path(text)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return None
    system = _signed(path) or SUFFIXES.get(path.suffix.lower())
    return Address(system=system, path=path) if system else None


def _signed(path: Path) -> System | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return None
    with database_bytes(path) as read:
        start = read(16, 0)
    return next((system for system, signature in SIGNATURES.items() if re.match(signature, start)), None)


def _server(scheme: str, rest: str) -> Address:
    if scheme in SIGNATURES:
        raise TabtwinError(f"Give the path of the database's file, without {scheme}://.")
    if scheme not in SCHEMES:
        raise TabtwinError(f"An address starts with postgresql:// or mysql://, and not with {scheme}://.")
    parts = PLAIN.fullmatch(rest) or LOOSE.fullmatch(rest)
    if parts is None:
        raise TabtwinError(f"The address cannot be read. Write it as {scheme}://user:password@host:port/database.")
    user, _, password = (parts["login"] or "").partition(":")
    pairs = [setting.partition("=") for setting in (parts["settings"] or "").split("&") if setting]
    if not all(sign for _, sign, _ in pairs):  # it may be the end of a password, so it is not quoted
        raise TabtwinError("A setting of the address has no value. Write an & within a value as %26.")
    settings = {key: unquote(value) for key, _, value in pairs}
    hosts, ports = zip(*(_host_and_port(one) for one in parts["hosts"].split(",")), strict=True)
    given = {"user": user, "password": password, "dbname": parts["database"] or "", "host": ",".join(hosts)}
    given["port"] = ",".join(ports) * any(ports)
    return _with_settings(SCHEMES[scheme], {key: unquote(value) for key, value in given.items()} | settings)


def _host_and_port(text: str) -> tuple[str, str]:
    found = re.fullmatch(HOST, text)
    return (found[1].strip("[]"), found[2] or "") if found else (text, "")


def _keywords(text: str) -> dict[str, str]:
    """Of libpq's other form of address, host=... dbname=..."""
    if KEYWORD.sub("", text):
        raise TabtwinError("The address cannot be read. Write it as host=HOST dbname=NAME, with quotes round a space.")
    return {key: re.sub(r"(?s)\\(.)", r"\1", quoted or bare) for key, quoted, bare in KEYWORD.findall(text)}


def _with_settings(system: System, settings: dict[str, str]) -> Address:
    return Address(
        system=system,
        user=settings.pop("user", ""),
        password=settings.pop("password", ""),
        host=settings.pop("host", ""),
        port=settings.pop("port", ""),
        database=settings.pop("dbname", ""),
        schema=settings.pop("schema", ""),
        settings=settings,
    )
