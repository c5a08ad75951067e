from pathlib import Path

import pytest

from tabtwin import TabtwinError
from tabtwin.drafts import drafted_file


def names():
    return sorted(file.name for file in Path().iterdir())


def test_a_draft_reaches_its_target_only_when_it_is_published():
    target = Path("twin.csv")
    target.write_text("old")
    with drafted_file(target) as draft:
        draft.path.write_text("discarded")
        Path(f"{draft.path}-wal").touch()
    assert (names(), target.read_text()) == (["twin.csv"], "old")
    with drafted_file(target) as draft:
        draft.path.write_text("new")
        draft.publish()
    assert (names(), target.read_text()) == (["twin.csv"], "new")


@pytest.mark.parametrize("was_there", [False, True])
def test_a_file_that_is_saved_meanwhile_is_kept(was_there):
    target = Path("twin.csv")
    if was_there:
        target.write_text("old")
    with drafted_file(target) as draft:
        draft.path.write_text("new")
        target.write_text("the user's")
        with pytest.raises(TabtwinError, match="is kept"):
            draft.publish()
    assert (names(), target.read_text()) == (["twin.csv"], "the user's")
