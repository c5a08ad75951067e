"""The audit of related tables, on twins whose faults are known."""

import numpy as np
import polars as pl
import pytest
from related_tables import clinic, frames, keys
from support import long

import tabtwin

PEOPLE = 1_200
TRAIN, FRESH, HOLDOUT = (clinic(PEOPLE, seed) for seed in range(3))


def audited(twin, **options):
    return tabtwin.audit(TRAIN, twin, HOLDOUT, seed=0, **options).to_dict()


def audited_with_copied(staff, **options):
    """Fresh patients, beside a table that is the same in all three sets."""
    sets = ({"patients": one["patients"], "staff": staff} for one in (TRAIN, FRESH, HOLDOUT))
    return tabtwin.audit(*sets, seed=0, person="patients", **options).to_dict()


def texts(result, layer, level="fail"):
    return " ".join(finding["text"] for finding in result["findings"][layer] if finding["level"] == level)


def under_new_keys(name, share=1):
    """A real child table, in which each person's rows are given to a fresh person."""
    real, fresh = (one["patients"]["patient_id"].head(round(share * PEOPLE)) for one in (TRAIN, FRESH))
    copied = TRAIN[name].filter(pl.col("patient_id").is_in(real.implode()))
    others = FRESH[name].filter(~pl.col("patient_id").is_in(fresh.implode()))
    return FRESH | {name: pl.concat([others, copied.with_columns(pl.col("patient_id").replace(real, fresh))])}


def test_a_fresh_sample_of_people_passes():
    assert audited(FRESH, target="illness")["verdict"] == dict.fromkeys(["fidelity", "utility", "privacy"], "pass")


def test_children_dealt_to_random_parents_fail_fidelity():
    dealt = FRESH["visits"].with_columns(pl.col("patient_id").shuffle(0))
    assert "visits(patient_id) -> patients: Only" in texts(audited(FRESH | {"visits": dealt}), "fidelity")


@pytest.mark.parametrize(("name", "share"), [long("visits", 1), ("bills", 1), ("visits", 0.05)])
def test_one_real_child_table_under_new_keys_fails_privacy(name, share):
    assert f"{name}: " in texts(audited(under_new_keys(name, share)), "privacy")


def test_orphans_and_repeated_keys_are_counted():
    train, fresh, holdout = (clinic(120, seed) for seed in range(3))
    patients = fresh["patients"]
    twin = fresh | {"patients": pl.concat([patients.slice(4), patients.tail(2)])}
    result = tabtwin.audit(train, twin, holdout, seed=0).to_dict()
    lost = fresh["bills"]["patient_id"].is_in(patients["patient_id"].head(4).implode()).sum()
    assert [one["orphans"] for one in result["links"] if one["table"] == "bills"] == [lost]
    assert "row(s) lead nowhere. Likewise in bills(patient_id) -> patients." in texts(result, "fidelity")
    assert "patients: 2 row(s) repeat a key" in texts(result, "fidelity")


def test_a_copied_table_of_other_people_fails_unless_it_is_public():
    rng = np.random.default_rng(0)
    staff = pl.DataFrame({"staff_id": keys(25, rng), "pay": rng.normal(5e4, 9e3, 25).round(), "age": range(30, 55)})
    assert "staff: " in texts(audited_with_copied(staff), "privacy")
    assert audited_with_copied(staff, public="staff")["verdict"]["privacy"] == "pass"


def test_a_name_stays_text_in_the_page():
    sets = [{name.replace("bills", "<b>ills"): frame for name, frame in clinic(120, seed).items()} for seed in range(3)]
    page = tabtwin.audit(*sets).to_html()
    assert "&lt;b&gt;ills" in page
    assert "<b>ills" not in page


def test_real_keys_in_a_table_with_nothing_else_fail():
    users = pl.DataFrame({"login": [f"user{number}" for number in keys(50, np.random.default_rng(0))]})
    assert "the login of 50" in texts(audited_with_copied(users), "privacy")


def test_real_links_to_public_rows_under_new_keys_fail():
    def viewers(seed, links_seed):
        ids = 1_000_000 * (seed + 1) + keys(600, np.random.default_rng(seed))
        viewer, film = np.nonzero(np.random.default_rng(links_seed).random((600, 80)) < 0.08)
        return frames(
            viewers={"viewer_id": ids, "age": np.random.default_rng([seed, 1]).integers(18, 80, 600)},
            films={"film_id": range(80)},
            views={"viewer_id": ids[viewer], "film_id": film},
        )

    def privacy(twin):
        return tabtwin.audit(viewers(0, 10), twin, viewers(1, 11), public="films").verdict["privacy"]

    assert privacy(viewers(2, 10)) == "fail"
    assert privacy(viewers(2, 12)) == "pass"
