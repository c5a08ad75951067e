"""Invented values are valid as their kind, fit their row, and are never real."""

import ipaddress
import re

import numpy as np
import polars as pl
import pytest
from export_tables import ROWS, export, made
from faker import Faker
from faker.providers.person.en_US import Provider
from support import fit


def faked(method, locale="en_US", **settings):
    faker = Faker(locale)
    faker.seed_instance(0)
    return [getattr(faker, method)(**settings) for _ in range(ROWS)]


def passes_luhn(text):
    digits = [int(digit) for digit in text.replace(" ", "")][::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def is_iban(text):
    plain = text.replace(" ", "")
    return int("".join(str(int(letter, 36)) for letter in plain[4:] + plain[:4])) % 97 == 1


def in_fours(texts):
    return [" ".join(re.findall(".{1,4}", text)) for text in texts]


KINDS = {
    "ipv4": (faked("ipv4"), lambda text: ipaddress.IPv4Address(text).is_private),
    "private ipv4": ([f"10.0.{row // 200}.{row % 200}" for row in range(ROWS)], ipaddress.IPv4Address),
    "ipv6": (faked("ipv6"), ipaddress.IPv6Address),
    "cards": (faked("credit_card_number"), passes_luhn),
    "spaced cards": (
        in_fours(faked("credit_card_number", card_type="visa16")),
        lambda t: passes_luhn(t) and t[4] == " ",
    ),
    "british iban": (
        faked("iban", "en_GB"),
        lambda text: is_iban(text) and re.fullmatch(r"GB\d\d[A-Z]{4}\d{14}", text),
    ),
    "german iban": (in_fours(faked("iban", "de_DE")), lambda text: is_iban(text) and len(text) == 27),
}


@pytest.mark.parametrize("name", KINDS)
def test_identifiers_are_valid_distinct_and_never_real(name):
    real, is_valid = KINDS[name]
    twin = made(export(real)).texts["v"]
    assert all(map(is_valid, twin))
    assert twin.n_unique() == len(twin)
    assert not set(twin) & set(real)


@pytest.mark.parametrize("spell", [str, "T-{}".format])
def test_one_long_identifier_does_not_set_the_length(spell):
    numbers = np.random.default_rng(0).choice(np.arange(10**6, 10**7), 500, replace=False)
    numbers[7] = 44_123_456_789_012_345
    twin = made(export([spell(number) for number in numbers], "phone")).texts["phone"]
    assert set(twin.str.len_chars()) == {len(spell(10**6))}


def people(sexes=("F", "M")):
    is_female = np.random.default_rng(0).random(ROWS) < 0.5
    given = np.where(is_female, faked("first_name_female"), faked("first_name_male"))
    frame = pl.DataFrame({"first_name": given, "last_name": faked("last_name"), "sex": np.where(is_female, *sexes)})
    return frame.with_columns(age=pl.int_range(ROWS) % 61 + 20)


def share_suiting(given, sexes, female):
    lists = {True: set(Provider.first_names_female), False: set(Provider.first_names_male)}
    return np.mean([name in lists[sex == female] for name, sex in zip(given, sexes, strict=True)])


@pytest.mark.parametrize("sexes", [("F", "M"), (2, 1), ("M", "H")])
def test_a_given_name_suits_the_sex(sexes):
    real = people(sexes)
    twin = fit(real, "copula").sample(seed=0)
    assert share_suiting(twin["first_name"], twin["sex"], sexes[0]) == 1
    assert not set(twin["first_name"]) & set(real["first_name"])
    full = real.select("sex", "age", name=pl.format("{}, {}", "last_name", "first_name"))
    twin = fit(full, "copula").sample(seed=0)
    assert share_suiting(twin["name"].str.extract(", (.*)"), twin["sex"], sexes[0]) == 1


def test_under_a_budget_the_labels_tell_the_sex(quick_marginals):
    columns = {"first_name": {"kind": "text", "nullable": False}, "sex": {"values": ["F", "M"], "nullable": False}}
    twin = fit(people()["first_name", "sex"], "marginals", schema={"columns": columns}, domain_from_data=False).sample()
    assert share_suiting(twin["first_name"], twin["sex"], "F") == 1


def test_addresses_and_full_names_are_made_from_the_rows_name_only_where_the_real_ones_are():
    given = pl.col("first_name").str.to_lowercase()
    family = pl.col("last_name").str.to_lowercase()
    made_so = {
        "email": given + "." + family + "@example.org",
        "login": given.str.head(1) + family,
        "full_name": pl.col("first_name") + " " + pl.col("last_name"),
    }
    real = people().with_columns(**made_so, contact=pl.Series(faked("email")))
    result = made(real)
    twin = result.texts
    assert twin.select(pl.col(*made_so).str.replace(r"\d+", "")).equals(twin.select(**made_so))
    assert twin["contact"].str.contains(r"^user\d+@example.org$").all()
    assert twin["email"].n_unique() == len(twin)
    for name in made_so:
        assert not set(twin[name]) & set(real[name])
    completed = result.model.complete(pl.DataFrame({"first_name": ["Zoë"], "last_name": ["O'Neil"]}))
    assert completed["email"][0].startswith("zoe.oneil")
