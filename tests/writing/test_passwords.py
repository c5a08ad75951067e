"""No form of address shows its password."""

from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies
from support import run
from writing_tables import everything, saved_shop

import tabtwin
from tabtwin.errors import without_passwords


def escaped(text, signs):
    return "".join(f"\\{sign}" if sign in f"\\{signs}" else sign for sign in text)


FORMS = [
    lambda word: f"postgresql://user:{word}@host:5/shop",
    lambda word: f"mysql://user@host/shop?password={word.replace(' ', '%20')}",
    lambda word: "host=db password={} dbname=shop".format(escaped(word, " '")),
    lambda word: "host=db sslpassword = '{}' dbname=shop".format(escaped(word, "'")),
    lambda word: "Server=db;PWD={{{}}};Database=shop".format(word.replace("}", "}}")),
    lambda word: 'Server=db; Password="{}"'.format(word.replace('"', '""')),
    lambda word: f"Server=db;Password={word.replace(';', '')}",
    lambda word: f"pwd={word.replace(';', '')};User Id=me",
    lambda word: f"user:{word.replace(' ', '')}@host/shop",
    lambda word: f"u:{word.replace(' ', '')}@host:5/shop",
    lambda word: f"me@corp:{word.replace(' ', '')}@host/shop",
]


@hypothesis.settings(max_examples=300)
@hypothesis.given(strategies.lists(strategies.sampled_from("@:/?&=;{}*'\" \\"), max_size=4))
def test_no_piece_of_a_password_is_left_however_it_is_quoted(signs):
    for form in FORMS:
        address = form("Zq" + "Zq".join(signs) + "Zq")
        for shown in (address, repr(address), str(Path(address))):
            assert "Zq" not in without_passwords(f"There is no file {shown}. Check it."), shown


@pytest.mark.parametrize(
    "text",
    [
        "mysql://app@db:3306/shop could not be opened: Access denied for user 'app'@'host' (using password: YES).",
        "postgresql://[::1]:5432/shop has no role a@b.",
        "Column 'password' is invented, and password == confirmation is no rule.",
        "C:\\data\\me@work\\twin.csv could not be written.",
    ],
)
def test_a_message_with_no_password_is_left_alone(text):
    assert without_passwords(text) == text


@pytest.mark.parametrize(
    "address", ["Server=db;Password=Zq/Zq Zq.csv", "Server=db;Pwd=Zq Zq", "dsn=x password='Zq Zq'"]
)
@pytest.mark.parametrize(
    "line",
    [
        "synth * -o twin",
        "synth shop -o *",
        "synth shop -o twin --report *",
        "synth shop -o twin --schema *",
        "synth shop -o twin --seed *",
        "synth shop -o twin *",
        "fit shop -o *",
        "fit shop -o model --account * --epsilon 1 --domain-from-data",
        "sample * -o twin",
        "account * --epsilon 1",
        "demo -o *",
        "*",
    ],
)
def test_an_address_in_any_place_is_neither_shown_nor_made_a_files_name(line, address):
    saved_shop("shop")
    before = everything()
    result = run(*(address if word == "*" else word for word in line.split()))
    assert (result.exit_code, "Zq" in result.output, everything()) == (2, False, before)


def test_a_folder_whose_name_looks_like_a_setting_can_be_used():
    Path("pwd=1").mkdir()
    saved_shop("pwd=1/shop")
    tabtwin.write(tabtwin.read("pwd=1/shop/orders.csv"), "pwd=1/copy.csv")
    assert tabtwin.read("pwd=1/copy.csv").height == 200
