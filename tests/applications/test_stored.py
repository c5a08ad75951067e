"""What an application stores beside plain columns holds in its twin."""

import json
import re
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import bcrypt
import i18naddress
import phonenumbers
import pytest
from forum import forum, rows, value
from support import unpacked

import tabtwin
from tabtwin.linked.related import sampling

PUBLIC = "boards,roles"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forum")
    real = forum(folder / "forum.sqlite")
    with pytest.warns(tabtwin.TabtwinWarning) as notes:  # noqa: PT031
        tabtwin.fit(real, public=PUBLIC, effort="fast", seed=0).save(folder / "forum.tabtwin")
        model = tabtwin.load(folder / "forum.tabtwin")
        model.write(folder / "twin.sqlite", seed=0, dev_password="open sesame")
    return SimpleNamespace(
        real=real, model=model, twin=folder / "twin.sqlite", said=" ".join(str(one.message) for one in notes)
    )


def test_the_frameworks_record_is_copied_and_its_sessions_are_not(made):
    assert rows(made.twin, "SELECT * FROM schema_migrations") == [("20240101",), ("20240202",)]
    assert value(made.twin, "SELECT count(*) FROM sessions") == 0
    assert "belong to Rails and hold no one: schema_migrations" in made.said


def test_a_public_table_points_at_synthetic_people_of_the_same_kind(made):
    assert value(made.twin, "SELECT count(*) FROM boards JOIN users u ON u.id = created_by AND is_staff") == 20
    assert value(made.twin, "SELECT count(*) FROM boards WHERE layout ->> 'user_id' = created_by") == 20
    assert value(made.twin, "SELECT count(DISTINCT created_by) FROM boards WHERE id % 8 = 1") == 1
    assert rows(made.twin, "SELECT id, title FROM boards") == rows(made.real, "SELECT id, title FROM boards")


def test_nothing_that_opens_or_names_an_account_is_in_the_twin_or_the_model(made):
    stored = b"".join(unpacked(made.model).values()) + made.twin.read_bytes()
    stored += str(made.model.fitted.tables["boards"].stored.frame.rows()).encode()
    assert not re.search(rb"corp\.test|blogs\.test|real(hash|token|session|field)", stored)
    assert re.fullmatch(r"Write to \w+@example\.org\.", value(made.twin, "SELECT contact FROM boards"))


def test_a_polymorphic_link_leads_to_a_row_of_its_type_and_its_owner(made):
    counts = [
        rows(
            made.twin,
            "SELECT count(*), count(t.id), sum(t.user_id = f.user_id) FROM flags f"
            f" LEFT JOIN {table} t ON t.id = target_id WHERE target_type = '{kind}'",
        )[0]
        for kind, table in [("Post", "posts"), ("Forum::Photo", "photos")]
    ]
    assert all(total == found > 50 and own > total / 2 for total, found, own in counts), counts


def test_the_ids_in_json_point_at_the_twins_rows(made):
    assert value(made.twin, "SELECT min(data ->> 'post_id' IN (SELECT id FROM posts)) FROM flags") == 1
    assert {tuple(json.loads(data)) for (data,) in rows(made.twin, "SELECT data FROM flags")} == {("post_id", "reason")}


def test_json_whose_every_field_is_rare_is_an_empty_object(made):
    assert rows(made.twin, "SELECT DISTINCT extra FROM flags") == [("{}",)]


@pytest.mark.parametrize(
    ("key", "look"),
    [("backup_email", r"\S+@example\.org"), ("timezone", "UTC|CET"), ("page_size", r"\d\d"), ("api_token", "!")],
)
def test_each_attribute_has_its_own_kind(made, key, look):
    cells = rows(made.twin, f"SELECT meta_value FROM user_meta WHERE meta_key = '{key}'")
    assert len(cells) > 250
    assert all(re.fullmatch(look, cell) for (cell,) in cells)


def assert_counters_hold(twin):
    posts = "SELECT count(*) FROM posts p WHERE"
    pixels = "SELECT coalesce(sum(pixels), 0) FROM photos WHERE user_id = s.user_id"
    assert value(twin, f"SELECT min(posts_count = ({posts} board_id = b.id)) FROM boards b") == 1
    assert (
        value(twin, f"SELECT min(posts = ({posts} user_id = s.user_id) AND pixels = ({pixels})) FROM user_stats s") == 1
    )


def test_counters_equal_what_they_count(made):
    assert_counters_hold(made.twin)


def test_a_public_counter_counts_the_rows_of_every_block(made, monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK_CELLS", 15_000)
    assert len(list(made.model.batches(seed=1))) > 1
    made.model.write("blocks.sqlite", seed=1)
    assert_counters_hold("blocks.sqlite")


def test_phones_and_postcodes_are_valid_in_their_country_and_none_is_real(made):
    real = {cell for row in rows(made.real, "SELECT phone, postcode FROM users") for cell in row}
    for country, phone, postcode in rows(made.twin, "SELECT country, phone, postcode FROM users"):
        assert phonenumbers.is_valid_number_for_region(phonenumbers.parse(phone), country)
        assert phone not in real
        assert i18naddress.get_validation_rules({"country_code": country}).postal_code_matchers[0].match(postcode)


def test_slugs_paths_urls_and_blanks_keep_their_look(made):
    for title, slug in rows(made.twin, "SELECT title, slug FROM posts"):
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", slug)
        assert slug.startswith(re.sub(r"\W.*", "", title.lower()))
    for avatar, website, blank in rows(made.twin, "SELECT avatar, website, middle_name FROM users"):
        assert re.fullmatch(r"uploads/avatars/[a-z]+-\d+\.jpg", avatar)
        assert re.fullmatch(r"https://example\.org/about/[a-z]+-\d+/", website)
        assert blank == ""


def test_every_account_opens_with_the_password_and_one_of_each_role_is_named(made):
    [(stored,)] = rows(made.twin, "SELECT DISTINCT encrypted_password FROM users")
    assert stored.startswith("$2a$")
    assert bcrypt.checkpw(b"open sesame", stored.encode())
    login = re.search(r"is_admin: (\S+),", made.said)[1]
    assert rows(made.twin, f"SELECT is_admin, is_staff, state FROM users WHERE username = '{login}'") == [
        (1, 1, "active")
    ]
    assert "roles editor: " in made.said


def test_without_a_password_no_account_opens(made):
    assert set(made.model.sample(people=20, seed=0)["users"]["encrypted_password"]) == {"!"}


@pytest.mark.parametrize("seed", range(3))
def test_a_small_twin_has_every_role_status_and_table_in_use(made, seed):
    small = made.model.sample(people=25, seed=seed)
    assert set(small["users"]["is_staff", "is_admin"].rows()) == {(False, False), (True, False), (True, True)}
    assert set(small["users"]["state"]) == {"active", "banned"}
    assert set(small["posts"]["status"]) == {"live", "hidden"}
    assert set(small["posts"]["board_id"]) == set(range(1, 21))
    assert [name for name, frame in small.items() if frame.is_empty()] == ["sessions"]
    assert small["users"].height == 25


def test_a_dump_loads_as_the_database_is_written(made):
    made.model.write("twin.sql", seed=0, dev_password="open sesame")
    connection = sqlite3.connect("loaded.sqlite")
    connection.executescript(Path("twin.sql").read_text(encoding="utf-8"))
    connection.close()
    for name in made.model.fitted.shown:
        assert rows("loaded.sqlite", f"SELECT * FROM {name}") == rows(made.twin, f"SELECT * FROM {name}")
