"""A definition's literals may be real values, and so leave only as labels do."""

import re
import warnings

import pytest
from database_replay import check_databases
from database_servers import SYSTEMS
from support import unpacked

import tabtwin

RARE = ("huntington", "okonkwo", "unheard", "4155550123", "ward nine", "48213377", "1961-07-23", "quimby")
ENUMS = {
    "sqlite": "text CHECK (diagnosis IN ({}))",
    "postgres": "illness",
    "mysql": "enum({})",
    "duckdb": "enum({})",
}


def clinic(database):
    system = database.system
    labels = "'flu', 'huntington', 'cold', 'unheard'"
    remark = "COMMENT 'As in ward nine'" * (system == "mysql")
    database.run(
        f"CREATE TYPE illness AS ENUM ({labels});\n" * (system == "postgres")
        + f"""CREATE TABLE patients (
          id int PRIMARY KEY, age int {remark} CHECK (age BETWEEN 18 AND 99), diagnosis {ENUMS[system].format(labels)},
          state varchar(9) DEFAULT 'open', notify varchar(40) DEFAULT 'jane.okonkwo@example.org',
          phone bigint DEFAULT 4155550123, surname varchar /* of Quimby */ (20),
          kin varchar(60) DEFAULT '[{{"name": "quimby"}}]', born date, CHECK (born <> '1961-07-23'),
          CHECK (surname <> 'Okonkwo'), CHECK (born > '1900-02-03'), CHECK (phone <> 48213377),
            CHECK (surname LIKE '%_')
        );
        CREATE TABLE visits (patient int, cost int, FOREIGN KEY (patient) REFERENCES patients (id));\n"""
        + "COMMENT ON TABLE patients IS 'As in ward nine';\n" * (system in ("postgres", "duckdb"))
        + "CREATE INDEX one ON patients (age) WHERE surname = 'Okonkwo'" * (system in ("postgres", "sqlite"))
    )
    diagnoses = ["huntington"] + ["flu", "cold"] * 50
    rows = [
        {"id": at, "age": 20 + at % 40, "diagnosis": one, "notify": None, "phone": None, "kin": None}
        for at, one in enumerate(diagnoses)
    ]
    database.insert("patients", rows)
    database.insert("visits", [{"patient": at % 101, "cost": at % 7} for at in range(200)])
    return database


def released(model, target):
    model.write(str(target), seed=0)
    listed = {
        "sqlite": "SELECT sql FROM sqlite_master",
        "duckdb": "SELECT sql, comment FROM duckdb_tables()",
        "mysql": "SHOW CREATE TABLE patients",
        "postgres": """SELECT enumlabel::text FROM pg_enum UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint
          UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef UNION ALL SELECT indexdef FROM pg_indexes
          UNION ALL SELECT obj_description('patients'::regclass)""",
    }
    return f"{target.run(listed[target.system])} {target.contents()} {unpacked(model)}".lower()


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("table", ["patients", None])
def test_a_literal_that_few_people_have_does_not_leave_and_a_common_one_does(new, system, table):
    source = clinic(new(system))
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = tabtwin.fit(str(source), reading=tabtwin.ReadOptions(table=table), effort="fast", seed=0)
    said = " ".join(str(note.message) for note in notes)
    assert "the default of notify" in said
    assert not re.search("(?i)" + "|".join(RARE), said)
    for target in (new(system), new("sqlite")):
        text = released(model, target)
        assert [word for word in RARE if word in text] == []
        assert target.value("SELECT count(*) FROM patients WHERE diagnosis IN ('flu', 'cold')") == 101
        assert target.run("INSERT INTO patients (id) VALUES (-1);\nSELECT state FROM patients WHERE id = -1") == [
            ("open",)
        ]
        for change in ("diagnosis = 'other'", "age = 5", "born = '1800-01-01'"):
            with pytest.raises(Exception, match=r"(?i)constraint|enum|truncated|convert"):
                target.run(f"UPDATE patients SET {change}")


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_schema_can_declare_labels_or_all_literals_public(new, system):
    source = clinic(new(system))

    def leaving(schema):
        model = tabtwin.fit(
            str(source), "independent", reading=tabtwin.ReadOptions(table="patients"), schema=schema, seed=0
        )
        text = released(model, new(system))
        return {word for word in RARE if word in text}

    assert leaving({"columns": {"diagnosis": {"values": ["flu", "cold", "unheard"]}}}) == {"unheard"}
    assert leaving({"public_definitions": True}) >= set(RARE[:4])


def test_a_partition_of_one_person_goes_and_tables_that_share_an_enum_each_keep_their_labels(new):
    source, target = new("postgres"), new("postgres")
    source.run(
        "CREATE TYPE size AS ENUM ('small', 'okonkwo', 'middle', 'large');\n"
        "CREATE TABLE people (id int PRIMARY KEY, size size);\n"
        "CREATE TABLE pets (owner int REFERENCES people, sizes size[], vet text) PARTITION BY LIST (vet);\n"
        "CREATE TABLE of_okonkwo PARTITION OF pets FOR VALUES IN ('Okonkwo');\n"
        "CREATE UNIQUE INDEX ON of_okonkwo (owner);\nCOMMENT ON TABLE of_okonkwo IS 'One';\n"
        "CREATE TABLE rest PARTITION OF pets DEFAULT;\n"
        "INSERT INTO people SELECT i, (ARRAY['small', 'large']::size[])[1 + i % 2] FROM generate_series(1, 80) i;\n"
        "INSERT INTO pets SELECT id, '{middle,large}', 'a' FROM people"
    )
    model = tabtwin.fit(str(source), person="people", effort="fast", seed=0)
    model.write(str(target), seed=0)
    assert "okonkwo" not in str(unpacked(model)).lower()
    assert sorted(target.value("SELECT enum_range(NULL::size)::text[]")) == ["large", "middle", "small"]
    assert target.value("SELECT count(*) FROM pets WHERE sizes = '{middle,large}'") == 80


def visits(labels, default, most, extra=""):
    rows = ", ".join(f"({at // 2}, '{('flu', 'cold')[at % 2]}', {at % 50})" for at in range(400))
    return (
        f"CREATE TABLE visits (patient int, diagnosis {labels}, "
        f"cost int DEFAULT {default} CHECK (cost BETWEEN 0 AND {most}));\n"
        f"INSERT INTO visits VALUES {rows}{extra};"
    )


SCHEMA = {
    "columns": {
        "patient": {"kind": "identifier"},
        "diagnosis": {"values": ["flu", "cold", "rare"]},
        "cost": {"bounds": [0, 99]},
    }
}
BY_SUFFIX = {".duckdb": "enum({})", ".sqlite": "text CHECK (diagnosis IN ({}))"}


@pytest.mark.usefixtures("quick_people", "quick_marginals")
@pytest.mark.parametrize("suffix", list(BY_SUFFIX))
@pytest.mark.parametrize("unit", [{}, {"person": "patient", "max_rows": 2}])
def test_under_a_budget_nothing_depends_on_a_literal_and_the_replay_would_see_it(suffix, unit, monkeypatch):
    without = visits(BY_SUFFIX[suffix].format("'flu', 'cold'"), 49, 49)
    with_one = visits(
        BY_SUFFIX[suffix].format("'flu', 'cold', 'rare', 'huntington'"), 77, 77, ", (999, 'huntington', 77)"
    )
    check_databases(without, with_one, suffix, schema=SCHEMA, **unit)
    monkeypatch.setattr("tabtwin.dp.source.with_declared_literals", lambda header, *rest, **named: header)
    with pytest.raises(AssertionError, match="depends on the rows"):
        check_databases(without, with_one, suffix, schema=SCHEMA, **unit)


@pytest.mark.usefixtures("quick_marginals")
def test_under_a_budget_one_sqlite_cell_respells_no_other(monkeypatch):
    table = "CREATE TABLE t (grade, size int);\nINSERT INTO t VALUES " + ", ".join(
        f"({1 + at % 2}.0, 1)" for at in range(400)
    )
    schema = {"columns": {"grade": {"values": ["1", "2"]}, "size": {"bounds": [0, 5]}}}
    check_databases(f"{table};", f"{table}, ('n/a', 1);", schema=schema)


@pytest.mark.parametrize(
    ("check", "is_kept"),
    [
        ("account <> ALL ('{70001237,75550193}')", False),
        ("account IS DISTINCT FROM 70001237", False),
        ("age > 18 AND 70001237 <> account", False),
        ("account BETWEEN 12345678 AND 87654321", True),
        ("kind = ANY ('{some,other}')", True),
        ("kind ~ '^[a-z]{4,5}$'", True),
    ],
)
def test_a_number_leaves_as_a_bound_and_in_no_other_form(new, check, is_kept):
    source, target = new("postgres"), new("postgres")
    source.run(f"CREATE TABLE t (age int, account int, kind text, CHECK ({check}))")
    source.insert(
        "t",
        [{"age": 20 + at % 9, "account": 50_000_000 + at % 7, "kind": ("some", "other")[at % 2]} for at in range(60)],
    )
    tabtwin.fit(str(source), "independent", person=False, seed=0).write(str(target), seed=0)
    assert (
        target.value("SELECT count(*) FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'c'") == is_kept
    )


def test_a_secret_of_any_type_stays_behind_and_so_does_a_number_after_another_operator(new):
    source = new("postgres")
    source.run(
        """CREATE TABLE apps (id int PRIMARY KEY, api_key uuid UNIQUE, password jsonb);
        INSERT INTO apps SELECT i, ('abcdef12' || substr(md5(i::text), 9))::uuid, '["abcdef12"]'
          FROM generate_series(1, 4) i;
        CREATE TABLE patients (id int PRIMARY KEY, app int REFERENCES apps, access_token uuid, notes jsonb);
        INSERT INTO patients SELECT i, id, api_key, jsonb_build_object('n', i % 3)
          FROM generate_series(0, 199) i JOIN apps ON id = i % 4 + 1;
        CREATE INDEX ON patients (app) WHERE notes->'n' @> '48213377'"""
    )
    model = tabtwin.fit(str(source), person="patients", public=["apps"], effort="fast", seed=0)
    assert not re.search("abcdef12|48213377", released(model, new("postgres")))


@pytest.mark.parametrize(
    ("clause", "is_kept"),
    [
        ("DEFAULT 'mary_jones'", False),
        ("DEFAULT 'mary'", False),
        ("DEFAULT '李'", False),
        ("DEFAULT 'mary+jones'::region", False),
        ("CHECK (login <> 'john(jones)')", False),
        ("CHECK (login NOT LIKE 'john\\_jones')", False),
        ("CHECK (login !~ '^john_jones$')", False),
        ("DEFAULT 'mary_smith'", True),
        ("CHECK (login ~* '^(mar|john|ann)')", True),
        ("CHECK (login NOT LIKE 'jones%smith')", True),
        ("CHECK (regexp_replace(login, '^(ann|john)', '') IS NOT NULL)", True),
    ],
)
def test_a_text_is_not_taken_for_a_name_by_its_type_nor_for_a_pattern_by_its_signs(new, clause, is_kept):
    source, target = new("postgres"), new("postgres")
    source.run(f"CREATE DOMAIN region AS text;\nCREATE TABLE t (age int, login text {clause})")
    logins = ["mary_jones", "mary"] + ["mary_smith", "john_smith", "ann_jones"] * 30
    source.insert("t", [{"age": at % 9, "login": one} for at, one in enumerate(logins)])
    schema = {"columns": {"login": {"kind": "category"}}}
    tabtwin.fit(str(source), "independent", schema=schema, person=False, seed=0).write(str(target), seed=0)
    clauses = "SELECT adrelid FROM pg_attrdef UNION SELECT conrelid FROM pg_constraint"
    assert target.value(f"SELECT 't'::regclass IN ({clauses})") == is_kept
