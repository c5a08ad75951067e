"""Everyone in the data is searched for, and not only the person."""

import json

import numpy as np
import polars as pl
import pytest
from fact_tables import sales
from support import seeds

import tabtwin
from tabtwin.auditing.estimates import around
from tabtwin.auditing.privacy.grading import membership_level
from tabtwin.auditing.privacy.membership import Success

C = pl.col


def privacy(train, twin, holdout, **options):
    findings = tabtwin.audit(train, twin, holdout, estimator="linear", **options).to_dict()["findings"]["privacy"]
    return {(one["level"], one["check"]): one["text"] for one in findings if one["level"] != "inconclusive"}


@pytest.mark.parametrize("seed", seeds(5))
def test_real_sellers_fail_under_new_keys_and_other_sellers_pass(seed):
    train, holdout = sales(seed), sales(seed + 10, seed, 120)
    disguised = sales(seed + 20, seed).with_columns(C("seller").str.replace("S", "T"))
    assert "40 of the 40 real holders of seller" in privacy(train, disguised, holdout)["fail", "own values"]
    assert ("fail", "own values") not in privacy(train, sales(seed + 20), holdout)


def test_the_values_of_things_give_nobody_away():
    names = {"seller": "product", "seller_born": "launched", "seller_pay": "price"}
    assert not privacy(*(sales(seed, 0).rename(names) for seed in range(3)))


def helpdesk(seed, cells):
    rng = np.random.default_rng(seed)
    logins = ["".join(rng.choice(list("bdfgklmnprstz"), 7)) for _ in range(150)]
    users = pl.DataFrame({"id": np.arange(150) + 1_000 * seed, "login": logins, "age": rng.integers(18, 70, 150)})
    tickets = {
        "user_id": rng.choice(users["id"], 300),
        "hours": rng.integers(9, size=300),
        "extra": rng.choice(cells, 300),
    }
    return {"users": users, "tickets": pl.DataFrame(tickets)}


LOGINS = helpdesk(1, ["-"])["users"]["login"][:6]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{first}, {second}" for first, second in zip(LOGINS, LOGINS[::-1], strict=True)],
        [json.dumps({"retries": 3, "password": word}) for word in ("correct-horse", "plain-battery")],
        [f"https://hooks.example.org/{number}/Zk3v9QzLm2Rw8TyPn5Ha{number}" for number in range(2)],
        [f"moved to 203.0.113.{number}" for number in range(9)],
        [f"{number * 0x9E3779B1 % 2**32:08x}" for number in range(1, 12)],
    ],
    ids=["logins", "passwords", "secret addresses", "network addresses", "hexadecimal"],
)
def test_a_real_token_inside_a_common_cell_fails(cells):
    found = privacy(helpdesk(1, cells), helpdesk(2, cells), helpdesk(3, cells), person="users")
    assert any("extra" in text for (level, _), text in found.items() if level == "fail")
    assert not privacy(helpdesk(1, cells), helpdesk(2, ["none", "some"]), helpdesk(3, cells), person="users")


def test_in_a_public_table_only_contact_details_count_and_they_warn():
    def with_branches(seed, **more):
        tables = helpdesk(seed, ["a", "b"])
        branches = pl.DataFrame({"branch_id": range(9), "head": [f"Mary Smith {at}" for at in range(9)], **more})
        return tables | {"users": tables["users"].with_columns(branch_id=C("id") % 9), "branches": branches}

    assert not privacy(*map(with_branches, (1, 2, 3)), public="branches")
    mail = [f"head{at}@example.org" for at in range(9)]
    assert list(privacy(*(with_branches(seed, mail=mail) for seed in (1, 2, 3)), public="branches")) == [
        ("warn", "public tokens")
    ]


def test_words_that_one_person_has_fail():
    def with_files(frame, name):
        is_first = C("customer_id") == C("customer_id").first()
        return frame.select("customer_id", "age", "amount", file=pl.when(is_first).then(pl.lit(name)))

    train, holdout = with_files(sales(0), "ada_quill_biopsy_1.pdf"), with_files(sales(1), None)
    assert "Column file" in privacy(train, with_files(sales(2), "ada_quill_biopsy_7.pdf"), holdout)["fail", "tokens"]


def test_where_the_person_is_in_doubt_the_worse_reading_counts():
    def staff(seed, offices):
        rng = np.random.default_rng(seed)
        office = np.repeat(rng.choice(10**6, offices, replace=False) + 10**6, 12)
        hired = pl.Series(rng.integers(9_000, 19_000, len(office))).cast(pl.Date)
        return pl.DataFrame(
            {"x": office, "hired": hired, "grade": rng.integers(30, size=len(office)), "score": rng.random(len(office))}
        )

    train, fresh = staff(0, 40), staff(2, 40)
    assert "fail" not in {level for level, _ in privacy(train, fresh, staff(1, 10))}
    found = privacy(train, fresh.with_columns(train["hired", "grade"]), staff(1, 10))
    assert any("hired" in text for (level, _), text in found.items() if level == "fail")


def test_the_worst_of_many_tables_needs_more_evidence():
    success = Success(auc=around(0.56, 0.02), true_positive_rate=around(0.01, 0.01), error=0.02)
    assert [membership_level(success, 0, audits) for audits in (1, 8)] == ["warn", "pass"]
