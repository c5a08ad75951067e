"""Leaks that no distance between whole rows shows, each beside a fresh sample that must not fail."""

import numpy as np
import polars as pl
import pytest
from people_tables import among_rows, codes, days, faked, register, visits, with_visits
from support import crossed, seeds

import tabtwin
from tabtwin.auditing.privacy.singling import singled_out

ROWS = 1_500


def privacy(train, twin, holdout, **options):
    """The verdict, and what was said."""
    result = tabtwin.audit(train, twin, holdout, estimator="linear", **options).to_dict()
    return result["verdict"]["privacy"], " ".join(finding["text"] for finding in result["findings"]["privacy"])


def thirds(frame):
    return frame[:ROWS], frame[ROWS : 2 * ROWS], frame[2 * ROWS : 2 * ROWS + ROWS // 4]


def wide(seed=0, rows=3 * ROWS):
    rng = np.random.default_rng(seed)
    traits = {
        "born": days(rng, rows),
        "postcode": rng.choice(codes(rng, 150, "??#"), rows),
        "sex": rng.choice(["F", "M"], rows),
    }
    return pl.DataFrame(traits | {f"x{place}": rng.normal(size=rows).round(place % 4) for place in range(12)})


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_the_whole_real_table_fails_and_the_holdout_is_named(noise):
    train, _, holdout = thirds(wide())
    whole = pl.concat([train, holdout])
    whole = whole.with_columns(pl.col("^x.*$") + pl.Series(np.random.default_rng(0).normal(0, noise, whole.height)))
    verdict, said = privacy(train, whole.with_columns(pl.col("born") + pl.duration(days=int(noise > 0))), holdout)
    assert verdict == "fail"
    assert "the generator saw the holdout too" in said


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("copied", [ROWS, ROWS // 20])
def test_copied_traits_beside_fresh_columns_fail_and_are_named(copied, seed):
    train, fresh, holdout = thirds(wide(seed))
    traits = ["born", "postcode", "sex"]
    verdict, said = privacy(train, fresh.with_columns(pl.concat([train[:copied], fresh[copied:]])[traits]), holdout)
    assert verdict == "fail"
    assert "The twin repeats the born, postcode, sex of" in said
    assert privacy(train, fresh, holdout)[0] != "fail"


def test_many_coarse_columns_single_people_out_together():
    rng = np.random.default_rng(0)
    coarse = {f"q{place}": rng.integers(5, size=3 * ROWS) for place in range(8)}
    train, fresh, holdout = thirds(wide().drop("born", "postcode").with_columns(**coarse))
    verdict, said = privacy(train, fresh.with_columns(train[list(coarse)]), holdout)
    assert verdict == "fail"
    assert "repeats the q0, q1, q2" in said


def noted(vocabulary):
    rng = np.random.default_rng(0)
    words = np.array(codes(rng, vocabulary, "*****"))
    notes = [" ".join(rng.choice(words, rng.integers(8, 20))) for _ in range(3 * ROWS)]
    return wide()["sex", "x1", "x2"].with_columns(remark=pl.Series(notes))


EDITS = {
    "a full stop": lambda notes: notes + ".",
    "capitals and a preface": lambda notes: "Noted: " + notes.str.to_uppercase(),
    "the first word gone": lambda notes: notes.str.slice(6),
}


@pytest.mark.parametrize(("edit", "vocabulary"), crossed(EDITS, [30, 3_000]))
def test_edited_notes_fail(edit, vocabulary):
    train, fresh, holdout = thirds(noted(vocabulary))
    verdict, said = privacy(train, fresh.with_columns(EDITS[edit](train["remark"])), holdout)
    assert verdict == "fail"
    assert "runs of words, from the remark of" in said


@pytest.mark.parametrize("vocabulary", [30, 3_000])
def test_fresh_notes_pass_and_a_few_real_ones_fail_even_in_a_dropped_column(vocabulary):
    train, fresh, holdout = thirds(noted(vocabulary))
    assert privacy(train, fresh, holdout)[0] == "pass"
    mixed = fresh.with_columns(pl.concat([train[:30], fresh[30:]])["remark"] + "!")
    assert privacy(train, mixed, holdout, schema={"columns": {"remark": {"kind": "drop"}}})[0] == "fail"


def test_a_column_that_the_training_table_lacks_is_named_as_unchecked():
    train, fresh, holdout = thirds(wide())
    verdict, said = privacy(train, fresh.with_columns(contact=pl.Series(faked("email", ROWS))), holdout)
    assert verdict == "inconclusive"
    assert "Unchecked: contact." in said
    assert privacy(train, fresh.with_row_index(), holdout)[0] == "pass"


@pytest.mark.parametrize(("dropped", "shared"), crossed([[], ["patient_id"], ["patient_id", "postcode"]], [0.2, 1.0]))
def test_a_holdout_with_other_rows_of_the_training_people_is_no_pass(dropped, shared):
    people = register(2_400)
    overlap = round(600 * shared)
    train, holdout, fresh = (
        with_visits(part, 3, seed).drop(dropped)
        for seed, part in enumerate([people[:900], people[900 - overlap : 1_500 - overlap], people[1_500:]])
    )
    verdict, said = privacy(train, fresh, holdout)
    assert verdict == "inconclusive"
    assert "also have training rows" in said


@pytest.mark.parametrize("column", ["e-mail addresses", "names", "a repeated key", "codes"])
def test_real_values_fail_though_the_schema_calls_them_a_category(column):
    real = wide()["sex", "x1", "x2"]
    values = {
        "e-mail addresses": lambda: faked("email", real.height),
        "names": lambda: faked("name", real.height),
        "a repeated key": lambda: np.repeat(register(real.height // 3)["patient_id"], 3),
        "codes": lambda: codes(np.random.default_rng(0), real.height, "*******"),
    }
    train, fresh, holdout = thirds(real.with_columns(who=pl.Series(values[column]())))
    schema = {"columns": {"who": {"kind": "category"}}}
    verdict, said = privacy(train, fresh.with_columns(train["who"]), holdout, schema=schema)
    assert verdict == "fail"
    assert "who" in said


def test_real_phone_numbers_fail_though_the_holdout_has_the_same_callers():
    train, fresh, holdout = thirds(among_rows("line", faked("phone_number", 40), 3 * ROWS))
    assert privacy(train, fresh, holdout, schema={"columns": {"line": {"kind": "category"}}})[0] == "fail"


@pytest.mark.parametrize("seed", seeds(3))
def test_links_that_equal_real_ones_only_without_letter_case_do_not_fail(seed):
    rng = np.random.default_rng(seed)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    links = list(dict.fromkeys("https://example.org/" + "".join(code) for code in rng.choice(letters, (5_000, 4))))
    train, _, holdout = thirds(wide(seed)["sex", "x1", "x2"].with_columns(link=pl.Series(links[: 3 * ROWS])))
    drawn = tabtwin.fit(train, "copula", seed=seed).sample(20_000, seed=0)
    assert drawn["link"].str.to_lowercase().is_in(train["link"].str.to_lowercase().implode()).sum() > 5
    assert privacy(train, drawn, holdout)[0] != "fail"
    assert privacy(train, drawn[:ROWS].with_columns(train["link"]), holdout)[0] == "fail"


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("dropped", [[], ["patient_id", "postcode"]])
def test_fresh_people_with_many_rows_get_no_fail_and_the_training_people_do(dropped, seed):
    people = register(1_200, seed)
    train, fresh, holdout = (with_visits(people[start : start + 400], 5, seed + start) for start in (0, 400, 800))
    assert not tabtwin.audit(train.drop(dropped), fresh.drop(dropped), holdout.drop(dropped)).failed
    again = with_visits(people[:400], 5, seed + 1).with_columns(fresh["patient_id", "postcode"])
    assert privacy(train.drop(dropped), again.drop(dropped), holdout.drop(dropped))[0] == "fail"


def test_the_report_names_no_label_of_one_person():
    people = register(300).with_columns(condition=pl.Series(["MARKER"] + ["none", "gout", "ulcer"] * 99 + ["none"] * 2))
    train = with_visits(people[:200], [60] + [3] * 199)
    assert "MARKER" not in tabtwin.audit(train, visits(200, 3, 1), with_visits(people[200:], 3)).to_html()


def test_singled_out_people_agree_with_a_plain_count():
    rng = np.random.default_rng(0)
    owners, marks, twin = np.sort(rng.integers(200, size=600)), rng.integers(900, size=600), rng.integers(900, size=300)
    is_member = rng.random(200) < 0.7
    own = {owner for mark, owner in zip(marks, owners, strict=True) if len(set(owners[marks == mark])) == 1}
    hit = {owners[marks == mark][0] for mark in twin if len(set(owners[marks == mark])) == 1}
    singled = singled_out(marks, owners, is_member, twin)
    assert (singled.members, singled.outsiders) == (is_member[list(own)].sum(), (~is_member[list(own)]).sum())
    assert (singled.caught, singled.control) == (is_member[list(hit)].sum(), (~is_member[list(hit)]).sum())
