"""What is asked of any Django application on a twin. The arguments are its address, a login and the password."""

import sys
import traceback

import dj_database_url

ADDRESS, LOGIN, PASSWORD = sys.argv[1:]
SETTINGS = {
    "DATABASES": {"default": dj_database_url.parse(ADDRESS)},
    "ALLOWED_HOSTS": ["*"],
    "PASSWORD_HASHERS": ["django.contrib.auth.hashers.MD5PasswordHasher"],  # as in the two databases
    "EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend",
}


def migrations_are_current():
    from django.core.management import call_command

    call_command("migrate", check_unapplied=True)


def logged_in():
    from django.test import Client

    client = Client()
    assert client.login(username=LOGIN, password=PASSWORD)
    return client


def opens(client, *paths):
    assert paths
    for path in paths:
        status = client.get(path, follow=True).status_code
        assert status == 200, f"{path} gives {status}"


def is_sound(tree):
    assert not any(tree.find_problems()), tree.find_problems()


def run(*checks):
    failed = 0
    for check in (migrations_are_current, *checks):
        try:
            check()
            print("ok    ", check.__name__)
        except (Exception, SystemExit):  # noqa: BLE001 (each check is reported, whatever ends it)
            failed += 1
            print("FAILED", check.__name__, traceback.format_exc(limit=-3))
    sys.exit(failed)
