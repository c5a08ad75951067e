"""Learned text, as a user gets it."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from faker import Faker
from prose_tables import PARTS, note, notes
from support import run

import tabtwin
from tabtwin import TabtwinError

pytestmark = pytest.mark.usefixtures("quick_prose", "quick_chain")
C = pl.col


def fitted(real, text="note", **more):
    return tabtwin.fit(real, "copula" if "person" not in more else None, text=text, seed=0, **more)


def words_in(texts):
    return set(re.findall(r"[^\W\d_]+", " ".join(texts.drop_nulls()).lower()))


def saved_text(model):
    model.save("notes.model")
    with zipfile.ZipFile("notes.model") as archive:
        return json.dumps(json.loads(archive.read("model.json")), ensure_ascii=False).lower()


def test_the_text_follows_its_row_and_keeps_its_form():
    real = notes(rows=900).with_columns(
        note=pl.when(C("age") % 10 == 0)
        .then(None)
        .when(C("age") % 10 == 1)
        .then(C("note").str.to_uppercase())
        .otherwise("note")
    )
    twin = fitted(real).sample(3_000, seed=0)
    texts = twin["note"].drop_nulls()
    assert twin.select(C("note").str.to_lowercase().str.contains(C("part")).mean()).item() > 0.95
    assert words_in(texts) <= words_in(real["note"])
    for share in (
        C("note").is_null(),
        C("note") == C("note").str.to_uppercase(),
        C("note").str.contains(r"(?i)\. Better \(so far\)!$"),
        C("note").str.contains(r"^(The|THE) (left|right|LEFT|RIGHT) \w+ (is|IS) \w+, "),
    ):
        assert twin.select(share.mean()).item() == pytest.approx(real.select(share.mean()).item(), abs=0.07)
    assert texts.str.len_chars().mean() == pytest.approx(real["note"].str.len_chars().mean(), rel=0.06)
    assert texts.str.len_chars().max() <= real["note"].str.len_chars().max()


def test_batches_a_saved_model_and_a_cluster_give_the_same_texts():
    distributed = pytest.importorskip("distributed")
    model = fitted(notes())
    twin = model.sample(8_500, seed=1)
    model.save("notes.model")
    assert pl.concat(tabtwin.load("notes.model").batches(8_500, seed=1)).equals(twin)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        model.write("twin.parquet", 8_500, seed=1, client=client)
    assert pl.read_parquet("twin.parquet/*.parquet").equals(twin)
    assert not model.sample(50, seed=2)["note"].equals(model.sample(50, seed=3)["note"])
    assert "learned" in model.inspect()


def test_known_rows_get_a_text_and_keep_one_that_they_have():
    real = notes()
    model = fitted(real)
    completed = model.complete(pl.DataFrame({"part": ["wrist"] * 40}), seed=0)
    assert completed["note"].str.contains("wrist").mean() > 0.85
    assert model.complete(real["part", "note"][:5], seed=0)["note"].equals(real["note"][:5])


def test_no_canary_comes_back():
    rng = np.random.default_rng(0)
    real = notes(rows=1_200).with_columns(patient=pl.Series([f"P{number:04}" for number in range(1_200)]))
    rare_run = "purple ice knelt above gentle cable hole"
    planted = [
        *[f" {rare_run}."] * 8,
        *[" Allergic to zanthoxylum."] * 9,
        *[" Seen by Dr. Okonkwo."] * 200,
        *[" Then Vasquarelli called."] * 60,
        *[" seen by dr zbrowsk."] * 40,
        *[" asked john smith."] * 40,
        *[" Ring 0171 5550199 or desk@wardnine.org."] * 80,
        *[" Lives at 14 Quillfeather Road, badge X7K2Q9."] * 30,
    ]
    endings = rng.permutation([*planted, *[""] * (1_200 - len(planted))])
    real = real.with_columns(C("note") + pl.Series(endings))
    own_run = "heavy stairs reached warm box week"
    busy = real[[0] * 60].with_columns(note=pl.Series([f"{note(rng, 'knee')} {own_run} quixotry." for _ in range(60)]))
    model = fitted(pl.concat([real, busy]), person="patient")
    texts = model.sample(12_000, seed=0)["note"].str.to_lowercase()
    secrets = [
        "zanthoxylum",
        "okonkwo",
        "vasquarelli",
        "zbrowsk",
        "5550199",
        "wardnine",
        "quillfeather",
        "x7k2q9",
        "quixotry",
    ]
    held = saved_text(model)
    for secret in [*secrets, "john smith"]:
        assert not texts.str.contains(secret).any(), secret
        assert secret not in held
    for words in (rare_run.split(), own_run.split()):
        for start in range(len(words) - 3):
            assert not texts.str.contains(" ".join(words[start : start + 4])).any()
    assert texts.str.contains(r"seen by dr\. \w+\.").mean() > 0.08
    assert texts.str.contains(r"ring 0\d{3} \d{7} or \S+@example").any()


def test_what_only_one_doctor_writes_is_not_learned():
    rng = np.random.default_rng(0)
    doctors = rng.integers(12, size=900)
    faker = Faker()
    faker.seed_instance(0)
    names = np.array([faker.unique.name() for _ in range(12)])
    real = notes(rows=900).with_columns(
        doctor=names[doctors], note=C("note") + pl.Series(np.where(doctors == 0, " toodles", ""))
    )
    assert "toodles" not in words_in(fitted(real).sample(2_000, seed=0)["note"])
    assert "toodles" in words_in(fitted(real.drop("doctor")).sample(2_000, seed=0)["note"])


def test_a_row_s_own_values_fill_their_places():
    faker = Faker()
    faker.seed_instance(0)
    rng = np.random.default_rng(0)
    day = pl.date(2021, 1, 1) + pl.duration(days=pl.Series(rng.integers(900, size=600)))
    real = notes().with_columns(
        name=pl.Series([f"{faker.first_name()} {faker.last_name()}" for _ in range(600)]),
        case_id=pl.Series([f"C-{number}" for number in rng.permutation(90_000)[:600] + 10_000]),
        seen=day,
    )
    back = (C("seen") + pl.duration(days=7)).dt.strftime("%d/%m/%Y")
    opening = pl.format(
        "Dear {}, aged {}, case {}, back on {}. ", C("name").str.split(" ").list[0], "age", "case_id", back
    )
    real = real.with_columns(note=opening + C("note"))
    twin = fitted(real).sample(seed=0)
    assert twin.select(C("note").str.starts_with(opening).mean()).item() > 0.8
    assert not twin["note"].str.contains_any(real["case_id"].to_list()).any()


def test_the_names_of_a_dropped_column_are_taken_out():
    logins = np.random.default_rng(0).choice(["qwurble", "zantrix", "ploomis", "vextor", "grindal"], 600)
    real = notes().with_columns(username=logins, note=C("note") + " via " + pl.Series(logins))
    model = fitted(real, schema={"columns": {"username": {"kind": "drop"}}})
    twin = model.sample(seed=0)
    assert twin.columns == ["part", "age", "note"]
    assert not any(login in saved_text(model) for login in set(logins))


def test_a_schema_keeps_a_word_that_looks_like_a_name():
    real = notes().with_columns(C("note") + " Gave Zorbamol.")
    with pytest.warns(tabtwin.TabtwinWarning, match=r"1 word\(s\) were taken for names"):
        assert "zorbamol" not in words_in(fitted(real).sample(seed=0)["note"])
    schema = {"columns": {"note": {"kind": "prose", "values": ["Zorbamol"]}}}
    assert fitted(real, (), schema=schema).sample(seed=0)["note"].str.contains("Zorbamol").mean() > 0.8


def test_a_text_follows_the_row_s_other_text():
    real = notes().select("age", "note", title=C("part").str.to_titlecase() + " trouble")
    twin = fitted(real, ["note", "title"]).sample(seed=0)
    assert (
        twin.select(
            C("note").str.contains(C("title").str.to_lowercase().str.split(" ").list[0], literal=True).mean()
        ).item()
        > 0.8
    )


def test_a_text_follows_its_parents():
    rng = np.random.default_rng(0)
    wards = pl.DataFrame({"ward_id": [1, 2], "floor": ["top", "ground"]})
    patients = notes(rows=400).select("part", "age", patient_id=pl.int_range(pl.len()) + 10_001)
    visits = patients[np.sort(rng.integers(400, size=900))].with_columns(ward_id=rng.integers(1, 3, 900))
    texts = [note(rng, part) + " Took the lift." * (ward == 1) for part, ward in visits["part", "ward_id"].rows()]
    visits = visits.select("patient_id", "ward_id", visit_id=pl.int_range(pl.len()) + 1, note=pl.Series(texts))
    real = {"patients": patients, "wards": wards, "visits": visits}
    with pytest.raises(TabtwinError, match=r"TABLE\.note"):
        tabtwin.fit(real, text="note")
    model = tabtwin.fit(real, text="visits.note", public="wards", seed=0)
    for twin in (model.sample(seed=0), model.extend({"patients": patients}, seed=0)):
        rows = twin["visits"].join(twin["patients"], on="patient_id")
        assert rows.select(C("note").str.contains(C("part")).mean()).item() > 0.85
        assert rows.select((C("note").str.contains("lift\\.") == (C("ward_id") == 1)).mean()).item() > 0.85


def test_a_text_that_a_person_keeps_stays_the_same():
    real = notes(rows=300).with_row_index("patient_id").join(pl.DataFrame({"visit": [1, 2, 3]}), how="cross")
    twin = fitted(real, person="patient_id").sample(seed=0)
    assert twin.group_by("patient_id").agg(C("note").n_unique())["note"].max() == 1
    assert twin.select(C("note").str.contains(C("part")).mean()).item() > 0.8


LANGUAGES = {
    "Chinese": (
        ["膝盖", "手腕", "肩膀", "脚踝"],
        "患者的{}很痛。由欧阳锋医生检查。",
        ["建议休息。", "需要拍片。", ""],
        "欧阳锋",
    ),
    "Japanese": (
        ["膝", "手首", "肩", "足首"],
        "患者の{}が痛みます。担当は勅使河原先生です。",
        ["安静にしてください。", ""],
        "使河原",
    ),
    "Russian": (
        ["колено", "запястье", "плечо", "бедро"],
        "Сильно болит {}, это видел Щербатов.",
        [" Нужен покой.", ""],
        "Щербатов",
    ),
    "German": (
        ["Knie", "Gelenk", "Bein", "Auge"],
        "Das {} ist geschwollen, und die Salbe gab Dr. Zwirbel.",
        [" Die Kontrolle folgt.", ""],
        "Zwirbel",
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_other_languages(language):
    words, pattern, endings, name = LANGUAGES[language]
    rng = np.random.default_rng(0)
    real = notes().with_columns(word=C("part").replace(PARTS, words))
    real = real.select("part", note=pl.Series([pattern.format(word) + rng.choice(endings) for word in real["word"]]))
    twin = fitted(real).sample(seed=0)
    start, rest = pattern.split("{}")
    assert (
        twin.select(C("note").str.starts_with(start + C("part").replace(PARTS, words) + rest[:3]).mean()).item() > 0.85
    )
    assert not twin["note"].str.contains(name).any()


def test_what_cannot_be_learned_is_refused_with_the_reason():
    with pytest.raises(TabtwinError, match="150 people have one to learn from, and it takes 200"):
        fitted(notes(rows=150))
    letters = np.random.default_rng(0).choice(list("bcdfgklmnp"), (400, 8, 6))
    with pytest.raises(TabtwinError, match="shared by fewer than 10 people"):
        fitted(notes(rows=400).with_columns(note=pl.Series([" ".join(map("".join, own)) for own in letters])))
    with pytest.raises(TabtwinError, match="holds no text"):
        fitted(notes(), "age")
    with pytest.raises(TabtwinError, match="Did you mean 'note'"):
        fitted(notes(), "notes")
    for asked in ({"text": "note"}, {"schema": {"columns": {"note": {"kind": "prose"}}}}):
        with pytest.raises(TabtwinError, match="guarantee does not cover"):
            tabtwin.fit(notes(), epsilon=1, domain_from_data=True, **asked)


def test_the_note_gives_the_flag_and_the_report_shows_the_text():
    notes(rows=900).rename({"note": "the note"}).with_columns(C("the note") + " <b>").write_csv("real.csv")
    words = ["synth", "real.csv", "-o", "twin.csv", "--method", "copula", "--seed", "0", "--force"]
    assert "--text 'the note'" in " ".join(run(*words, "--no-audit").output.split())
    result = run(*words, "--text", "the note", "--report", "report.html", "--json", "audit.json")
    assert result.exit_code == 0, result.output
    [text] = json.loads(Path("audit.json").read_text())["prose"]
    html = Path("report.html").read_text()
    assert text["verdict"] == "pass"
    assert text["classifier"]["target"] == "part"
    assert "The text of the note" in html
    assert "<b>" not in html.partition("Synthetic samples")[2].partition("</ul>")[0]
