"""Frameworks' own code accepts the twin."""

import re
import subprocess
import sys
from pathlib import Path

import argon2
import bcrypt
import pytest
from forum import rows
from support import need_module, run_process

from tabtwin.constraints.password_hashes import SCHEMES

PASSWORD = "öffne dich"
DJANGO = ["PBKDF2", "PBKDF2SHA1", "MD5", "Scrypt", "Argon2", "BCryptSHA256", "BCrypt"]


def site(*arguments):
    subprocess.run([sys.executable, Path(__file__).with_name("notes_site.py"), *arguments], check=True)


def test_a_django_application_runs_on_a_twin_that_one_command_made():
    need_module("django")
    site("real.sqlite", "fill")
    options = ["--public", "notes_topic", "--dev-password", PASSWORD, "--effort", "fast", "--seed", 0]
    made = run_process("synth", "real.sqlite", "-o", "twin.sqlite", *options)
    assert made.returncode == 0, made.stderr
    written = Path("twin.sqlite").read_bytes() + Path("twin.report.html").read_bytes()
    secrets = rows("real.sqlite", "SELECT username, email, password FROM auth_user")
    assert not [secret for row in secrets for secret in row if secret.encode() in written]
    site("twin.sqlite", "use", re.search(r"is_superuser: ([^,\s]+)", made.stdout + made.stderr)[1], PASSWORD)


def opens(stored, password):
    if stored.startswith("$argon2"):
        try:
            return argon2.PasswordHasher().verify(stored, password)
        except argon2.exceptions.VerifyMismatchError:
            return False
    if stored.startswith(("$2", "{bcrypt}")):
        return bcrypt.checkpw(password.encode(), stored.removeprefix("{bcrypt}").encode())
    if ":" in stored:
        need_module("werkzeug")
        from werkzeug.security import check_password_hash

        return check_password_hash(stored, password)
    need_module("django")
    from django.contrib.auth import hashers

    [hasher] = [
        one for name in DJANGO if (one := getattr(hashers, f"{name}PasswordHasher")()).algorithm == stored.split("$")[0]
    ]
    return hasher.verify(password, stored)


@pytest.mark.parametrize("start", SCHEMES)
def test_a_hash_opens_in_its_own_framework(start, monkeypatch):
    monkeypatch.setattr("tabtwin.constraints.password_hashes.ROUNDS", 1_000)
    stored = SCHEMES[start](PASSWORD.encode(), "abcdefghijklmnopqrstuv")
    assert stored.startswith(start)
    assert opens(stored, PASSWORD)
    assert not opens(stored, "another")
