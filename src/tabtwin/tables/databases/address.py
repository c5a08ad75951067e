"""Where a database is. The password is kept apart from all that is ever shown."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from tabtwin.errors import TabtwinError
from tabtwin.tables.constraints.definitions import System

SUFFIXES: dict[str, System] = {
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".db3"), "sqlite"),
    **dict.fromkeys((".duckdb", ".ddb"), "duckdb"),
}
SCHEMES: dict[str, System] = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
SIGNATURES: dict[System, bytes] = {"sqlite": rb"SQLite format 3\0", "duckdb": rb"(?s).{8}DUCK"}
# pathlib drops the second slash.
URL = re.compile(r"(?s)(?P<scheme>[A-Za-z][\w+:-]+?)://?(?P<rest>.*)")
SERVER = r"(?P<host>\[[^]]*\]|[^:/?@]*)(:(?P<port>\d{1,5}))?(/(?P<database>[^/?@]*))?"
# A password may hold any sign unescaped, so the last @ ends it, unless that one lies in the settings.
PLAIN = re.compile(rf"(?s)((?P<login>[^/?]*)@)?{SERVER}(\?(?P<settings>\w+=.*))?")
LOOSE = re.compile(rf"(?s)(?P<login>.*)@{SERVER}(\?(?P<settings>[^@]*))?")


@dataclass(frozen=True, kw_only=True)
class Address:
    system: System
    path: Path | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    host: str = ""
    port: int | None = None
    database: str = ""
    schema: str = ""
    settings: dict[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        if self.path:
            return str(self.path)
        scheme = next(scheme for scheme, system in SCHEMES.items() if system == self.system)
        user = f"{self.user}@" if self.user else ""
        port = f":{self.port}" if self.port else ""
        return f"{scheme}://{user}{self.host}{port}/{self.database}"

    @property
    def title(self) -> str:
        """A name for files that are about it."""
        return self.path.stem if self.path else re.sub(r"[^\w-]+", "_", self.database) or "database"


def address_of(location: object) -> Address | None:
    """None for what is no database."""
    if not isinstance(location, str | os.PathLike):
        return None
    text = os.fspath(location)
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
    with path.open("rb") as stream:
        start = stream.read(16)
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
    pairs = (setting.partition("=") for setting in (parts["settings"] or "").split("&") if setting)
    settings = {key: unquote(value) for key, _, value in pairs}
    return Address(
        system=SCHEMES[scheme],
        user=settings.pop("user", unquote(user)),
        password=settings.pop("password", unquote(password)),
        host=unquote(parts["host"]),
        port=int(parts["port"]) if parts["port"] else None,
        database=settings.pop("dbname", unquote(parts["database"] or "")),
        schema=settings.pop("schema", ""),
        settings=settings,
    )
