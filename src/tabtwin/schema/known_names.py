"""Given and family names, countries and states, from Faker's lists."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass

# Over all locales, a great many ordinary words are somebody's name.
ENGLISH = ("en_US", "en_GB", "en_NZ", "en_IE")
LARGE_LOCALES = ("en_US", "en_GB", "de_DE", "es_ES", "fr_FR", "it_IT", "nl_NL", "pt_BR")


@dataclass(frozen=True)
class Names:
    """In lower case."""

    given: frozenset[str]
    family: frozenset[str]


@functools.cache
def common_names() -> Names:
    return _names_of(LARGE_LOCALES)


@functools.cache
def all_names() -> Names:
    from faker.providers import person

    return _names_of(locale.name for locale in pkgutil.iter_modules(person.__path__))


@functools.cache
def family_names() -> list[str]:
    """Those of English, as they are written."""
    providers = [importlib.import_module(f"faker.providers.person.{locale}").Provider for locale in ENGLISH]
    return sorted({name for provider in providers for name in provider.last_names if name.isalpha()})


@functools.cache
def known_places() -> list[str]:
    """In lower case."""
    from faker.providers.address.en_US import Provider

    lists = [Provider.countries, Provider.alpha_3_country_codes, Provider.states, Provider.states_abbr]
    return [name.lower() for names in lists for name in names]


def _names_of(locales: Iterable[str]) -> Names:
    given: set[str] = set()
    family: set[str] = set()
    for locale in locales:
        provider = importlib.import_module(f"faker.providers.person.{locale}").Provider
        for attribute, names in vars(provider).items():
            if isinstance(names, tuple | list | dict) and "name" in attribute and "format" not in attribute:
                found = family if "last" in attribute else given
                found.update(name.casefold() for name in names if isinstance(name, str))
    return Names(frozenset(given), frozenset(family))


@functools.cache
def given_names_by_sex(locales: tuple[str, ...]) -> dict[bool, list[str]]:
    """Female names under True and male ones under False, as they are written. A name of both is in neither."""
    providers = [importlib.import_module(f"faker.providers.person.{locale}").Provider for locale in locales]
    female = {name for provider in providers for name in provider.first_names_female}
    male = {name for provider in providers for name in provider.first_names_male}
    return {True: sorted(female - male), False: sorted(male - female)}


@functools.cache
def english_words() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    return frozenset(Provider.word_list).union(*Provider.parts_of_speech.values())


@functools.cache
def plain_words() -> frozenset[str]:
    """The commonest words of many languages, in lower case."""
    from faker.providers import lorem

    modules = [f"{lorem.__name__}.{locale.name}" for locale in pkgutil.iter_modules(lorem.__path__)]
    words = {word for module in modules for word in importlib.import_module(module).Provider.word_list}
    return frozenset(word for word in words | english_words() if word.islower())
