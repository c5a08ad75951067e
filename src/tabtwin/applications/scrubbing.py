"""Taking e-mail addresses, phone and account numbers, logins and secrets out of a public table's texts."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from tabtwin.applications.addresses import PHONE_WORDS
from tabtwin.applications.attributes import VALUE_WORDS
from tabtwin.arrays import Rng
from tabtwin.constraints.stand_ins import NO_PASSWORD, names_secret
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.things import may_be_people
from tabtwin.schema.headers import Header, word_set
from tabtwin.schema.personal_data import IBAN, personal_shape
from tabtwin.schema.tokens import NAMED_SECRET

EMAIL = r"(?<![\w.%+-])[\w.%+-]+@(?!\dx\.)[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}"  # but for logo@2x.png
PHONE = r"(?<![\w.+/-])(\+\d[\d ()-]{8,16}\d|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{3}-\d{4})(?![\w-])"
# Letters of both cases with digits. A hash and a UUID have one case, and open nothing.
TOKEN = r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=[a-z0-9]*[A-Z])(?=[A-Z0-9]*[a-z])[A-Za-z0-9]{20,200}(?![A-Za-z0-9])"
LOGIN_IN_URL = r"(?<=://)[^\s:/@]+:[^\s/@]+(?=@)"
SECRET_START = r"""(?s).*?[:=][\s\\"']*"""
LOGIN = r"(?i)(user_?name|login|nick_?name|handle)$"
ACCOUNT_WORDS = word_set("iban account acct routing")
NUMBERED = (
    "phone numbers",
    "card numbers",
    "bank account numbers",
    "social security numbers",
    "national insurance numbers",
)
ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
MAY_HOLD = r"@|\d{3}|[A-Za-z0-9]{20}|(?i:pass|secret|token|key)"  # which is faster to seek


def personal_numbers(frame: pl.DataFrame) -> Iterator[str]:
    """The columns that are nothing but phone or account numbers."""
    for cells in frame:
        header = Header(cells.name)
        is_numbered = cells.dtype.is_integer() or (cells.dtype == pl.String and cells.str.contains(r"\d{3}").any())
        is_named = header.has(PHONE_WORDS) or (header.has(ACCOUNT_WORDS) and not header.is_id) or "iban" in header.words
        is_long = is_numbered and (cells.cast(pl.String).str.count_matches(r"\d") >= 6).any()
        shape = personal_shape(cells) if is_long else None
        if is_long and (is_named or (shape and shape.title in NUMBERED)):
            yield cells.name


@dataclass
class Scrubber:
    """The same real text becomes the same invented one, in every table."""

    logins: frozenset[str]
    rng: Rng
    _invented: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, real: Dataset, rng: Rng) -> "Scrubber":
        frames = [
            table.frame.select(pl.col(pl.String))
            for name, table in real.tables.items()
            if not real.schemas[name].public and any(re.search(LOGIN, one) for one in table.frame.columns)
            if may_be_people(name, table.frame)
        ]
        columns = [cells for frame in frames for cells in frame if re.search(LOGIN, cells.name)]
        return cls(frozenset(login for cells in columns for login in cells.drop_nulls() if login), rng)

    def scrubbed(self, cells: pl.Series, row_names: pl.DataFrame) -> pl.Series:
        """`row_names` are the table's other texts, one of which may say that a row's value is a secret."""
        filled = cells.filter(cells != "")
        is_secret = pl.repeat(names_secret(cells.name), len(cells), eager=True)
        for names in row_names if Header(cells.name).has(VALUE_WORDS) else ():
            is_secret |= pl.Series([bool(name and names_secret(name[:100])) for name in names], dtype=pl.Boolean)
        if is_secret.any() and filled.is_unique().all() and is_secret.all():
            return cells.replace(
                filled, [text if text.startswith(NO_PASSWORD) else self._like(text) for text in filled]
            )
        texts = filled.unique(maintain_order=True)
        is_login = texts.is_in(self.logins)
        logins = texts.filter(is_login) if 2 * is_login.sum() > len(texts) else texts.clear()
        doubtful = texts.filter(texts.str.contains(MAY_HOLD) | texts.str.contains(r"\w\d"))
        new = {text: self._within(text) for text in doubtful} | {text: self._login(text) for text in logins}
        return cells.replace(new).set(is_secret & (cells != "").fill_null(False), NO_PASSWORD)

    def _within(self, text: str) -> str:
        text = re.sub(LOGIN_IN_URL, lambda found: self._like(found[0]), text)
        text = re.sub(EMAIL, lambda found: self._login(found[0].lower()) + "@example.org", text)
        text = re.sub(NAMED_SECRET, lambda found: self._after(SECRET_START, found[0]), text)
        text = re.sub(PHONE, lambda found: self._after(r"\+?\d?\d?", found[0]), text)
        text = re.sub(rf"\b(?=[A-Z]{{2}}){IBAN}\b", lambda found: self._after("..", found[0]), text)
        text = re.sub(TOKEN, lambda found: self._like(found[0]), text)
        # A login of letters alone may be an ordinary word.
        return re.sub(r"\w[\w.-]*\d\w*", lambda found: self._if_login(found[0]), text)

    def _if_login(self, word: str) -> str:
        return self._login(word) if word in self.logins and not word.isdecimal() else word

    def _login(self, real: str) -> str:
        return self._invented.setdefault(f"@{real}", f"user{len(self._invented) + 1}x{self.rng.integers(100):02}")

    def _after(self, start: str, text: str) -> str:
        kept = re.match(start, text)
        assert kept
        return kept[0] + self._like(text[kept.end() :])

    def _like(self, real: str) -> str:
        if real not in self._invented:
            alphabets = [next((one for one in ALPHABETS if letter in one), letter) for letter in real]
            self._invented[real] = "".join(one[self.rng.integers(len(one))] for one in alphabets)
        return self._invented[real]
