"""What a column's name hints at. The rows decide; a hint only tips the balance."""

import functools
import re
import unicodedata
from dataclasses import dataclass


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


KEY_WORDS = word_set("id ids pid uid uuid guid key seqn ssn mrn iban passport token idcode idno")
# These name a key as the last word only: person_no, but not number_of_rooms.
NUMBERING_WORDS = word_set("no nr nbr num number ref")
LAST_KEY_WORDS = NUMBERING_WORDS | word_set("phone mobile tel telephone account member index")
NAME_WORDS = word_set(
    "name firstname lastname fullname surname forename username fname lname nickname login email address street "
    "vorname nachname familienname nom prenom nombre apellido apellidos nome cognome sobrenome naam voornaam "
    "achternaam namn efternamn navn imie nazwisko jmeno prijmeni soyad soyadi isim имя фамилия фио 姓名 氏名 名前 이름"
)
TEXT_WORDS = word_set("note notes comment comments remarks feedback")
PEOPLE_WORDS = word_set(
    "person patient customer cust client employee emp user member subject subj participant respondent student pupil "
    "child owner holder cardholder caller donor tenant borrower applicant buyer guest visitor passenger player "
    "handle worker resident citizen individual subscriber "
    "kunde kundin mitarbeiter paciente cliente usuario paziente klant"
)
# People who serve those whom the table is about. They are protected too, but are the last choice for its person.
STAFF_WORDS = word_set(
    "doctor physician surgeon nurse clinician provider gp teacher tutor agent rep seller salesperson manager "
    "supervisor operator driver cashier clerk interviewer staff author assistant assignee"
)
PART_OF_NAME_WORDS = word_set("first last full given family middle maiden")
# What one person has or does. Its key is as private as the person's own.
BELONGING_WORDS = word_set(
    "account household home card device vehicle policy loan case claim order invoice visit stay encounter admission "
    "episode session transaction trans trip call booking ticket record sample phone mobile tel telephone acct plate"
)
PLACE_WORDS = word_set(
    "zip zipcode postcode postal plz zone borough district region county city town village state province country "
    "fips area neighborhood neighbourhood tract municipality ort stadt land ville pays ciudad pais origin destination"
)
POSTCODE_WORDS = word_set("zip zipcode postcode postal plz")
TIME_WORDS = word_set(
    "date day week month quarter year yr hour minute second time timestamp period step wave offset datum ts epoch unix"
)
SEQUENCE_WORDS = word_set("t visit visitnum seq sequence round cycle session trial occasion datetime elapsed")
THING_WORDS = word_set(
    "product item sku article artikel produkt produit producto goods brand make model category type class group "
    "diagnosis diag dx icd procedure cpt drug medication atc test assessment course module exam question store shop "
    "branch site station hospital clinic ward unit school department dept team company vendor supplier merchant "
    "airport airline route flight bank plan tariff film movie book song track album artist genre title species "
    "breed color colour occupation job industry specialty language campaign page channel sensor machine part "
    "currency ticker status source disposition ean isbn upc gtin"
)
QUANTITY_WORDS = word_set(
    "price cost fee fare rate amount total sum balance savings salary wage income revenue value count weight size "
    "sales profit discount tax population score preis prix precio"
)
BIRTH_WORDS = word_set("dob birth birthdate birthday dateofbirth born geburtsdatum naissance nacimiento nascita")
SEX_WORDS = word_set("sex gender female male geschlecht sexe sexo sesso")
AGE_WORDS = word_set("age alter edad")
COORDINATE_WORDS = word_set("lat latitude lon lng longitude easting northing")
LONGEST_NAME = 6  # words
_ENDINGS = ("id", "key", "no", "nr", "number", "code", "name")
_NOUNS = PEOPLE_WORDS | STAFF_WORDS | BELONGING_WORDS | PLACE_WORDS | THING_WORDS


def words_of(name: str) -> list[str]:
    """A name's words in lower case and without accents: customerID, customer_id and customerid give the same."""
    spaced = re.sub("([a-z])([A-Z])", r"\1 \2", name).lower()
    letters = unicodedata.normalize("NFKD", spaced)
    plain = unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))
    return [part for word in re.findall(r"[^\W\d_]+", plain) for part in _unglued(word)]


def _unglued(word: str) -> list[str]:
    for ending in _ENDINGS:
        stem = word.removesuffix(ending)
        if stem != word and stem in _NOUNS:
            return [stem, ending]
    # Several words in one, as in patientunitstayid and lineitem. Short nouns end too many other words.
    for start in range(len(word) - 5):
        if word.endswith("id") and word[start:-2] in _NOUNS:
            return [word[:start], word[start:-2], "id"]
    halves = ([word[:cut], word[cut:]] for cut in range(4, len(word) - 3) if word not in _NOUNS)
    return next((both for both in halves if both[1] in THING_WORDS), [word])


@dataclass(frozen=True)
class Header:
    name: str

    @functools.cached_property
    def words(self) -> list[str]:
        name = re.sub(r"s\[\d+\]$", "", self.name)  # an item of authors is an author
        # The gas NO2, alone or in brackets, is no numbering; ACCOUNT_NO2 is one.
        return words_of(re.sub(r"(?<![\w -])NO2", "gas", name))

    def has(self, words: frozenset[str]) -> bool:
        return not words.isdisjoint(self.words)

    @property
    def is_key(self) -> bool:
        """Not so for token_count, key_presses and price_index, where the word is about something that is measured."""
        words = self.words
        if words[-1:] == ["index"]:
            return len(words) == 1 or not {"row", "record", *PEOPLE_WORDS, *BELONGING_WORDS}.isdisjoint(words)
        if not LAST_KEY_WORDS.isdisjoint(words[-1:]):
            return True
        keys = KEY_WORDS.intersection(words)
        if keys and keys <= {"key", "token", "ids"}:
            is_counted = not {"n", "num", "number", "count", "total"}.isdisjoint(words[:1])
            return words[-1] in keys and not is_counted
        return bool(keys) and words[-1] not in ("count", "length")

    @property
    def is_id(self) -> bool:
        """A key beyond doubt, where visit_number may be a count."""
        return self.is_key and self.has(KEY_WORDS)

    @property
    def may_end_as_key(self) -> bool:
        """As schid does, and paid."""
        return not (self.is_key or self.is_code) and self.name.lower().endswith(("id", "code"))

    @property
    def is_code(self) -> bool:
        return self.words[-1:] == ["code"] or self.noun in POSTCODE_WORDS

    @functools.cached_property
    def noun(self) -> str:
        """What the column is of: `patient` for patient_id and patient_name, but `city` for patient_city."""
        plain = KEY_WORDS | NUMBERING_WORDS | PART_OF_NAME_WORDS | {"name", "code", "hash", "unique"}
        nouns = [word for word in self.words if word not in plain]
        known = [word for word in nouns if word in _NOUNS or word in TIME_WORDS or word in QUANTITY_WORDS]
        if amounts := [word for word in nouns if word in QUANTITY_WORDS and not self.has(KEY_WORDS | NUMBERING_WORDS)]:
            return amounts[0]  # savings_account
        # After a person comes what they have, as in customer_segment, whether or not that word is known.
        if known and known[-1] not in PEOPLE_WORDS | STAFF_WORDS | BELONGING_WORDS:
            return known[-1]
        return nouns[-1] if nouns and not self._is_question else ""

    @property
    def _is_question(self) -> bool:
        """A sentence's last word is not what it asks for."""
        return len(self.words) > LONGEST_NAME and not self.has(KEY_WORDS | NAME_WORDS | NUMBERING_WORDS)

    @property
    def names_people(self) -> bool:
        return self.noun in PEOPLE_WORDS or self.noun in STAFF_WORDS

    @property
    def names_no_people(self) -> bool:
        """Whether the name is that of a place, a time, a thing or an amount."""
        if self.has(BIRTH_WORDS):
            return False
        return any(self.noun in words for words in (PLACE_WORDS, TIME_WORDS, THING_WORDS, QUANTITY_WORDS))
