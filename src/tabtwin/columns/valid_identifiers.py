"""Invented card numbers, IBANs and IP addresses that pass as such."""

import contextlib
import ipaddress
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.invented import Numbered, Patterned, fit_identifier
from tabtwin.columns.serials import Serials
from tabtwin.notations.dtypes import Dtype
from tabtwin.schema.personal_data import IBAN, is_card_number, luhn_sum

Scheme = Literal["card", "iban", "ipv4", "ipv6"]
# Neither range is ever given to anyone on the internet.
NETWORKS = {"ipv4": ipaddress.ip_network("10.0.0.0/8"), "ipv6": ipaddress.ip_network("2001:db8::/96")}
EXAMINED_VALUES = 300


@dataclass(frozen=True)
class Valid:
    """A `base` identifier, completed by its scheme: with check digits, or as an address in a private network."""

    form: Literal["valid"] = field(default="valid", kw_only=True)
    scheme: Scheme
    base: Numbered | Patterned
    dtype: Dtype
    country: str = ""
    separator: str = ""  # after each four characters

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        texts = pl.Series([self._completed(core) for core in self.base.make(rows, key, rng)], dtype=pl.String)
        if self.separator:
            texts = texts.str.replace_all("(.{4})", "${1}" + self.separator).str.strip_suffix(self.separator)
        return texts.cast(self.dtype.polars, strict=False)

    def _completed(self, core: str | int) -> str:
        if self.scheme == "card":
            return f"{core}{-luhn_sum(f'{core}0') % 10}"
        if self.scheme == "iban":
            digits = "".join(str(int(letter, 36)) for letter in f"{core}{self.country}00")
            return f"{self.country}{98 - int(digits) % 97:02d}{core}"
        network = NETWORKS[self.scheme]
        return str(network.network_address + int(core) % (100 * network.num_addresses))

    def widens(self, rows: int) -> bool:
        return self.scheme not in NETWORKS and self.base.widens(rows)


def cores(scheme: Scheme, real: pl.Series) -> pl.Series:
    """What the base would have to make, for the result to be one of these."""
    texts = real.drop_nulls().cast(pl.String).str.strip_chars()
    if scheme in NETWORKS:
        first = int(NETWORKS[scheme].network_address)
        offsets = [int(address) - first for address in map(_address, texts) if address]
        return pl.Series([offset for offset in offsets if 0 <= offset < 2**40], dtype=pl.Int64)
    plain = texts.str.replace_all("[ -]", "").str.to_uppercase()
    return plain.str.head(-1) if scheme == "card" else plain.str.slice(4)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(text)
    return None


def fit_valid(real: pl.Series, rng: Rng, unseen: int) -> Valid | None:
    """If most of the real identifiers are of one of the schemes."""
    texts = real.drop_nulls().unique().sort().cast(pl.String).str.strip_chars()
    examined = texts.gather_every(len(texts) // EXAMINED_VALUES + 1)
    versions = [address.version for address in map(_address, examined) if address]
    if len(versions) > len(examined) / 2:
        scheme: Scheme = "ipv4" if versions.count(4) >= len(versions) / 2 else "ipv6"
        size = NETWORKS[scheme].num_addresses
        serials = Serials.avoiding(cores(scheme, real).to_numpy(), 1, size, rng, unseen=unseen)
        return Valid(scheme, Numbered(serials, Dtype("Int64")), Dtype("String"))
    if sum(map(is_card_number, examined)) > 0.7 * len(examined):
        scheme = "card"
    elif examined.str.contains(f"^{IBAN}$").sum() > len(examined) / 2:
        scheme = "iban"
    else:
        return None
    plain = texts.str.replace_all("[ -]", "").str.to_uppercase()
    issuers = plain.str.head(1 if scheme == "card" else 2) + plain.str.len_chars().cast(pl.String)
    usual = texts.filter(issuers == issuers.mode().sort()[0])
    base = fit_identifier(cores(scheme, usual), rng, unseen=unseen + len(texts) - len(usual))
    base = replace(base, serials=base.serials.without(base.serials.clashes(base.numbers_in(cores(scheme, texts)))))
    separator = str(usual.str.extract("([ -])").fill_null("").mode().sort()[0])
    country = usual[0][:2].upper() if scheme == "iban" else ""
    return Valid(scheme, base, Dtype.of(real), country=country, separator=separator)
