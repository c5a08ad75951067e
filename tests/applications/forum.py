"""A small invented application's database, with all that such a one stores."""

import json
import random
import sqlite3
from pathlib import Path

from faker import Faker

SCHEMA = """
CREATE TABLE schema_migrations (version text PRIMARY KEY);
CREATE TABLE sessions (id integer PRIMARY KEY, session_id text, data text, updated_at datetime);
CREATE TABLE roles (id integer PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE users (
  id integer PRIMARY KEY, username text NOT NULL UNIQUE, email text NOT NULL, encrypted_password text NOT NULL,
  is_staff boolean NOT NULL, is_admin boolean NOT NULL, state text NOT NULL, middle_name text NOT NULL,
  country text NOT NULL, phone text, postcode text, avatar text, website text);
CREATE TABLE user_roles (user_id integer NOT NULL REFERENCES users, role_id integer NOT NULL REFERENCES roles,
  PRIMARY KEY (user_id, role_id));
CREATE TABLE user_meta (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users, meta_key text NOT NULL,
  meta_value text, UNIQUE (user_id, meta_key));
CREATE TABLE boards (id integer PRIMARY KEY, title text NOT NULL, contact text, posts_count integer NOT NULL,
  created_by integer REFERENCES users, layout text);
CREATE TABLE posts (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users,
  board_id integer NOT NULL REFERENCES boards, title text NOT NULL, slug text NOT NULL UNIQUE, status text NOT NULL);
CREATE TABLE photos (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users, pixels integer);
CREATE TABLE user_stats (user_id integer PRIMARY KEY REFERENCES users, posts integer NOT NULL, pixels integer NOT NULL);
CREATE TABLE flags (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users, target_type text NOT NULL,
  target_id integer NOT NULL, data text NOT NULL, extra text NOT NULL);
"""
STAFF = 12
HASH = "$2a$12$" + "realhash" * 6 + "abcde"
PLACES = {"GB": ("+447400{:06}", "M{} {}AB"), "DE": ("+4915123{:06}", "{}01{}5")}


def insert(connection, table, rows):
    rows = list(rows)
    connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def user(number, faker, chance):
    country = chance.choice(["GB", "DE"])
    phone, postcode = PLACES[country]
    login = f"{faker.user_name()}{number}"
    return (
        number,
        login,
        f"{login}@corp.test",
        HASH,
        number <= STAFF,
        number == 1,
        "banned" if number % 50 == 0 else "active",
        "",
        country,
        phone.format(chance.randrange(10**6)),
        postcode.format(chance.randint(1, 9), chance.randint(1, 9)),
        f"uploads/avatars/{login}.jpg",
        f"https://{login}.blogs.test/about/",
    )


def forum(path="forum.sqlite", people=300):
    faker, chance = Faker(), random.Random(0)
    faker.seed_instance(0)
    everyone = range(1, people + 1)
    users = [user(number, faker, chance) for number in everyone]
    titles = [faker.unique.sentence(4).rstrip(".") for _ in range(2 * people)]
    posts = [
        (
            number,
            chance.choice(everyone),
            chance.randint(1, 20),
            title,
            title.lower().replace(" ", "-"),
            "hidden" if number % 60 == 0 else "live",
        )
        for number, title in enumerate(titles, 1)
    ]
    photos = [(number, chance.choice(everyone), chance.randint(10, 900)) for number in everyone]
    flagged = [*(("Post", *post[:2]) for post in posts[::2]), *(("Forum::Photo", *one[:2]) for one in photos[::2])]
    with sqlite3.connect(path) as connection:
        connection.executescript(SCHEMA)
        insert(connection, "schema_migrations", [("20240101",), ("20240202",)])
        insert(connection, "sessions", [(number, f"realsession{number}", "x", "2024-01-01") for number in range(9)])
        insert(connection, "roles", [(1, "editor"), (2, "auditor")])
        insert(connection, "users", users)
        insert(connection, "user_roles", [(number, 1 + (number == 2)) for number in range(1, STAFF + 1)])
        meta = [
            (one[0], key, value)
            for one in users
            for key, value in [
                ("backup_email", f"other.{one[2]}"),
                ("timezone", chance.choice(["UTC", "CET"])),
                ("page_size", str(chance.randint(10, 99))),
                ("api_token", f"realtoken{one[0]}"),
            ]
        ]
        insert(connection, "user_meta", [(number, *row) for number, row in enumerate(meta, 1)])
        boards = [
            (
                number,
                f"Board {number}",
                f"Write to {users[number][2]}.",
                sum(post[2] == number for post in posts),
                1 + number % 8,
                json.dumps({"user_id": 1 + number % 8, "columns": 2}),
            )
            for number in range(1, 21)
        ]
        insert(connection, "boards", boards)
        insert(connection, "posts", posts)
        insert(connection, "photos", photos)
        stats = [
            (one, sum(post[1] == one for post in posts), sum(photo[2] for photo in photos if photo[1] == one))
            for one in everyone
        ]
        insert(connection, "user_stats", stats)
        flags = [
            (
                number,
                author,
                kind,
                target,
                json.dumps({"post_id": chance.randint(1, len(posts)), "reason": chance.choice(["spam", "rude"])}),
                json.dumps({"realfield": 1} if number == 1 else {}),
            )
            for number, (kind, target, author) in enumerate(flagged, 1)
        ]
        insert(connection, "flags", flags)
    connection.close()
    return Path(path)


def rows(path, sql):
    connection = sqlite3.connect(path)
    try:
        return connection.execute(sql).fetchall()
    finally:
        connection.close()


def value(path, sql):
    return rows(path, sql)[0][0]
