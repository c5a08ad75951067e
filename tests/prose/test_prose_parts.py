"""The parts of learned text, against slow and obvious versions."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabtwin.prose import network
from tabtwin.prose.backoff import UNDECIDED, Backoff
from tabtwin.prose.bands import fit_bands
from tabtwin.prose.dates import read_dates
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.names import label_words
from tabtwin.prose.runs import LONGEST_RUN, Runs
from tabtwin.prose.scrubbing import Scrubbed
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.tokens import RARE, START, Tokens


def random_sentences(rng, texts=200, size=14):
    rows = np.repeat(np.arange(texts), rng.integers(1, 12, texts))
    words = pl.Series([*map(str, range(size)), RARE, START])
    return Sentences(words, rng.zipf(1.6, len(rows)).clip(max=size + 1) - 1, rows)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from(" a1.@'"), max_size=30), min_size=1))
def test_tokens_lose_nothing_but_spaces(texts):
    tokens = Tokens.of(pl.Series(texts))
    cells = tokens.spellings.gather(tokens.codes)
    for row, text in enumerate(texts):
        assert "".join(cells.filter(tokens.rows == row)).replace(" ", "") == text.replace(" ", "")


def test_the_network_is_shown_exactly_the_runs_that_enough_people_share():
    rng = np.random.default_rng(0)
    sentences = random_sentences(rng)
    people = rng.integers(90, size=200)[sentences.rows]
    runs, before = Runs.fitted(sentences, TextHolders(people, least=5))
    pasts, holders = [], defaultdict(set)
    for at, row in enumerate(sentences.rows):
        pasts.append((sentences.code_of(START), *sentences.codes[:at][sentences.rows[:at] == row]))
        for length in range(2, LONGEST_RUN + 1):
            holders[length, pasts[-1][-length:]].add(people[at])
    for past, own in zip(pasts, runs.first_tokens[before], strict=True):
        lengths = range(2, LONGEST_RUN + 1)
        shared = [past[-n] if len(past) >= n and len(holders[n, past[-n:]]) >= 5 else runs.size for n in lengths]
        assert own.tolist() == [past[-1], *shared]
    goes_on = ~sentences.is_first[1:]
    assert (runs.after(before[:-1], sentences.codes[:-1]) == before[1:])[goes_on].all()
    assert (before[:, -1] >= 0).any()


def test_a_key_of_one_author_is_not_shared():
    holders = TextHolders(np.arange(40), [np.append(np.zeros(20, int), np.arange(20) % 4)])
    assert holders.shared_keys(np.repeat([7, 8], 20)).tolist() == [8]


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    sentences = random_sentences(rng, texts=40, size=30)
    holders = TextHolders(sentences.rows, least=3)
    runs, before = Runs.fitted(sentences, holders)
    bands = fit_bands(30, sentences.codes, before, runs.count, holders)
    start = network.starting_weights(bands, sentences.codes, 5, 6, rng)
    weights = {name: own + rng.normal(0, 0.1, own.shape) for name, own in start.items()}
    batch = network.Batch(
        bands=bands,
        codes=sentences.codes,
        texts=sentences.rows,
        contexts=before,
        shown=runs.first_tokens[before[:, : network.SHOWN]],
        places=rng.integers(6, size=(len(before), 2)),
        weights=rng.random(len(before)),
        rows=network.one_hot(rng.integers(5, size=(40, 2)), 5),
    )
    gradient = {name: np.zeros_like(own) for name, own in weights.items()}
    network.loss(weights, batch, gradient)
    for name, own in weights.items():
        step = rng.normal(0, 1e-7, own.shape)
        up, down = (network.loss(weights | {name: own + sign * step}, batch, None) for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx((gradient[name] * step).sum(), rel=1e-3, abs=1e-11), name


def test_a_backoff_draws_shared_outcomes_by_their_shares_and_no_other():
    keys = np.repeat([0, 1], 100)
    outcomes = np.repeat([0, 1, 2, 3], [60, 35, 5, 100])
    backoff = Backoff.fitted([keys], outcomes, TextHolders(np.arange(200)), is_total=False)
    drawn = backoff.drawn([np.repeat([0, 1, 5], 4_000)], np.random.default_rng(0)).reshape(3, -1)
    assert [np.mean(drawn[0] == one) for one in (0, 1, UNDECIDED)] == pytest.approx([0.6, 0.35, 0.05], abs=0.03)
    assert set(drawn[1]) == {3}
    assert set(drawn[2]) == {UNDECIDED}


def test_dates_take_the_order_and_the_padding_of_their_column():
    read = read_dates(["25/3/2020", "10/11/2020", "2019", "7:05", "1/2", "3.50", "12345", "2020-02-30"])
    assert [one and one[0] for one in read] == ["%-d/%-m/%Y", "%-d/%-m/%Y", "%Y", "%-H:%M", None, None, None, None]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("We asked Brown about the brown coat, and he will come on Monday.", {"brown"}),
        ("The miner told Dr. Xylander that the MRI was late.", {"xylander"}),
        ("SEEN BY DR XYLANDER AT THE DESK", {"xylander"}),
        ("then jennifer xylander came with the baker", {"jennifer", "xylander"}),
        ("Die Salbe und das Pflaster gab Frau Xylander.", {"xylander"}),
    ],
)
def test_names(text, names):
    assert Scrubbed.of(pl.Series([text] * 3), (), ()).names == names


def test_a_handle_stays_only_if_it_is_a_label_s():
    words = Scrubbed.of(pl.Series(["@NorthwindHelp and @jo_b"]), (), label_words([pl.Series(["North Wind"])])).words
    assert [word for word in words if "@" in word] == ["@northwindhelp"]
