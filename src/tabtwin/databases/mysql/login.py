"""The login and the TLS settings of a MySQL address, as MySQL's own client understands them."""

import os
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tabtwin.errors import TabtwinError, unknown
from tabtwin.tables.address import Address

OPTION_FILE = "~/.my.cnf"
TLS = ("ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity")
MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")  # from the weakest
FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off"), False)
OPTION = re.compile(r"""([\w-]+)\s*=\s*(?:"(.*)"|'(.*)'|([^#]*?))\s*(?:#.*)?""")
ESCAPES = {"b": "\b", "t": "\t", "n": "\n", "r": "\r", "s": " ", "\\": "\\", '"': '"', "'": "'"}
DEEPEST_INCLUDE = 10


def driver_arguments(address: Address) -> dict[str, Any]:
    if not address.database:
        raise TabtwinError(f"{address} names no database. End the address in its name.")
    if not re.fullmatch(r"\d*", address.port) or "," in address.host or address.schema:
        raise TabtwinError(f"{address} cannot be read. A MySQL address has one host, one port and no schema.")
    settings = {name.replace("-", "_"): value for name, value in address.settings.items()}
    for name in settings.keys() - {*TLS, "unix_socket", "charset"}:
        raise unknown("setting of a MySQL address", name, ["unix_socket", *TLS])
    # A host in the option file is not one that the user named here, so only these are taken from it.
    saved = dict(_client_options(Path(OPTION_FILE).expanduser()))
    return {
        "host": address.host or "localhost",
        "port": int(address.port or 3306),
        "unix_socket": settings.get("unix_socket"),
        "database": address.database,
        "user": address.user or saved.get("user"),
        "password": (address.password or saved.get("password") or os.environ.get("MYSQL_PWD", "")).encode(),
        **_tls({name: value for name, value in (saved | settings).items() if name in TLS}),
    }


def _client_options(path: Path, depth: int = 0) -> Iterator[tuple[str, str]]:
    section = ""
    is_readable = path.is_file() and os.access(path, os.R_OK) and depth < DEEPEST_INCLUDE
    for line in map(str.strip, path.read_text("utf-8-sig", "replace").splitlines() if is_readable else ()):
        if included := re.fullmatch(r"!include(dir)?\s+(.+)", line):
            for file in sorted(Path(included[2]).glob("*.cnf")) if included[1] else [Path(included[2])]:
                yield from _client_options(file, depth + 1)
        elif line.startswith("["):
            section = line[1:].partition("]")[0].strip().lower()
        elif section == "client" and (option := OPTION.fullmatch(line)):
            value = re.sub(
                r"\\(.)", lambda found: ESCAPES.get(found[1], found[0]), option[2] or option[3] or option[4] or ""
            )
            yield option[1].replace("-", "_"), value


def _mode(settings: dict[str, str]) -> str:
    """The strictest that any setting asks for. A certificate authority is there to verify, unless that is denied."""
    mode = settings.get("ssl_mode", "").upper()
    if mode and mode not in MODES:
        raise unknown("ssl_mode", mode, MODES)
    flags = {}
    for name in settings.keys() & {"ssl_verify_cert", "ssl_verify_identity"}:
        if settings[name].lower() not in FLAGS:
            raise TabtwinError(f"In a MySQL address, {name} is true or false.")
        flags[name] = FLAGS[settings[name].lower()]
    asked = [mode or ("REQUIRED" if settings.keys() & {"ssl_ca", "ssl_cert"} else "PREFERRED")]
    asked += ["VERIFY_CA"] * flags.get("ssl_verify_cert", "ssl_ca" in settings and not mode)
    asked += ["VERIFY_IDENTITY"] * flags.get("ssl_verify_identity", False)
    return max(asked, key=MODES.index)


def _tls(settings: dict[str, str]) -> dict[str, Any]:
    mode = _mode(settings)
    if mode in ("DISABLED", "PREFERRED") and not (mode == "PREFERRED" and "ssl_cert" in settings):
        return {"ssl_disabled": mode == "DISABLED"}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "VERIFY_IDENTITY"
    context.verify_mode = ssl.CERT_REQUIRED if mode.startswith("VERIFY") else ssl.CERT_NONE
    name = "ssl_ca"
    try:
        if name in settings:
            context.load_verify_locations(settings[name])
        else:
            context.load_default_certs()
        if (name := "ssl_cert") in settings:
            context.load_cert_chain(settings[name], settings.get("ssl_key"))
    except OSError as error:
        raise TabtwinError(f"The {name} {settings.get(name)} cannot be used: {error.strerror}.") from None
    return {"ssl": context}
