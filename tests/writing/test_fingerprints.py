import hashlib
import os
from pathlib import Path

from tabtwin import fingerprints


def known(marks, name):
    return not set(marks).isdisjoint(fingerprints.of_file(Path(name)))


def test_a_file_is_known_under_every_name_and_after_an_edit():
    source = Path("real.csv")
    source.write_text("a\n1\n")
    marks = fingerprints.of_file(source)
    with source.open("a") as stream:
        stream.write("2\n")
    assert fingerprints.of_file(source) == marks
    os.link(source, "hard.csv")
    Path("soft.csv").symlink_to("hard.csv")
    source.rename("moved.csv")
    assert all(known(marks, name) for name in ("hard.csv", "soft.csv", "moved.csv"))
    assert fingerprints.of_file(source) == []


def test_a_new_file_with_the_same_inode_is_another(monkeypatch):
    Path("real.csv").touch()
    marks = fingerprints.of_file(Path("real.csv"))
    Path("real.csv").rename("new.csv")
    monkeypatch.setattr(fingerprints, "_birth", lambda path, status: (1, 0))
    assert not known(marks, "new.csv")


def test_the_mark_that_released_models_hold_is_among_them():
    Path("real.sqlite").touch()
    released = hashlib.sha256(repr(str(Path("real.sqlite").resolve())).encode()).hexdigest()[:32]
    assert known([released], "real.sqlite")
