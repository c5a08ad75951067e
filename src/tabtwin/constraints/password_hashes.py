"""Hashing a password as an application does. A scheme is known by how its hashes start."""

import base64
import functools
import hashlib
from collections.abc import Callable

from tabtwin.errors import TabtwinError

ROUNDS = 600_000  # of PBKDF2
BCRYPT_COST = 10
BCRYPT_BYTES = 72
SCRYPT_MEMORY = 2**26
DECLARED_HASH = "value"  # in place of a scheme, where the schema gives the hash itself
Hasher = Callable[[bytes, str], str]  # takes the password, and a salt of 22 letters


def _base64(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def _bcrypt(start: str, password: bytes, salt: str) -> str:
    import bcrypt

    if len(password) > BCRYPT_BYTES:
        raise TabtwinError(f"bcrypt takes a password of at most {BCRYPT_BYTES} bytes. Give a shorter one.")
    # The last letter of its salt holds only two bits.
    return start + bcrypt.hashpw(password, f"$2b${BCRYPT_COST}${salt[:-1]}e".encode()).decode().removeprefix("$2b$")


def _argon2(variant: str, password: bytes, salt: str) -> str:
    import argon2

    return argon2.PasswordHasher(type=argon2.Type[variant]).hash(password, salt=salt.encode())


def _django_pbkdf2(digest: str, password: bytes, salt: str) -> str:
    return f"pbkdf2_{digest}${ROUNDS}${salt}${_base64(hashlib.pbkdf2_hmac(digest, password, salt.encode(), ROUNDS))}"


def _django_bcrypt_sha256(password: bytes, salt: str) -> str:
    return _bcrypt("bcrypt_sha256$$2b$", hashlib.sha256(password).hexdigest().encode(), salt)


def _scrypt(password: bytes, salt: str, cost: int) -> bytes:
    return hashlib.scrypt(password, salt=salt.encode(), n=cost, r=8, p=1, maxmem=SCRYPT_MEMORY)


def _werkzeug_pbkdf2(password: bytes, salt: str) -> str:
    salt = salt[:16]  # older applications have room for no more
    return f"pbkdf2:sha256:{ROUNDS}${salt}${hashlib.pbkdf2_hmac('sha256', password, salt.encode(), ROUNDS).hex()}"


SCHEMES: dict[str, Hasher] = {
    "pbkdf2_sha256$": functools.partial(_django_pbkdf2, "sha256"),
    "pbkdf2_sha1$": functools.partial(_django_pbkdf2, "sha1"),
    "md5$": lambda password, salt: f"md5${salt}${hashlib.md5(salt.encode() + password).hexdigest()}",
    "scrypt$": lambda password, salt: f"scrypt$16384${salt}$8$1${_base64(_scrypt(password, salt, 16_384))}",
    "argon2$": lambda password, salt: "argon2" + _argon2("ID", password, salt),
    "bcrypt_sha256$": _django_bcrypt_sha256,
    "bcrypt$": functools.partial(_bcrypt, "bcrypt$$2b$"),
    "pbkdf2:": _werkzeug_pbkdf2,
    "scrypt:": lambda password, salt: f"scrypt:32768:8:1${salt[:16]}${_scrypt(password, salt[:16], 32_768).hex()}",
    **{start: functools.partial(_bcrypt, start) for start in ("$2a$", "$2b$", "$2y$")},
    "{bcrypt}": functools.partial(_bcrypt, "{bcrypt}$2a$"),
    "$argon2id$": functools.partial(_argon2, "ID"),
    "$argon2i$": functools.partial(_argon2, "I"),
}
