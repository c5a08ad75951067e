"""A small Django application. `notes_site.py DATABASE fill` makes its data, and `... use LOGIN PASSWORD` tries it."""

# ruff: noqa: E402 (models can be imported only once Django is set up)
import random
import sys

import django
from django.conf import settings

CONTRIB = ["admin", "auth", "contenttypes", "sessions", "messages"]
CONTEXT = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
settings.configure(
    SECRET_KEY="only for this test",
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    INSTALLED_APPS=[*(f"django.contrib.{name}" for name in CONTRIB), __name__],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": CONTEXT},
        }
    ],
)
django.setup()

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection, models, transaction
from django.test import Client
from django.urls import path
from faker import Faker


class Topic(models.Model):
    name = models.CharField(max_length=50)
    created_by = models.ForeignKey(User, models.PROTECT)
    note_count = models.PositiveIntegerField(default=0)

    class Meta:
        db_table = "notes_topic"


class Note(models.Model):
    author = models.ForeignKey(User, models.CASCADE)
    topic = models.ForeignKey(Topic, models.CASCADE)
    title = models.CharField(max_length=80)
    slug = models.SlugField(max_length=80, unique=True)
    status = models.CharField(max_length=9, choices=[("draft", "Draft"), ("live", "Live")])
    options = models.JSONField(default=dict, blank=True)

    class Meta:
        db_table = "notes_note"


class Star(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.PositiveIntegerField()
    target = GenericForeignKey()

    class Meta:
        db_table = "notes_star"


admin.site.register([Topic, Note, Star])
urlpatterns = [path("admin/", admin.site.urls)]


def fill():
    with connection.schema_editor() as editor:
        for model in (Topic, Note, Star):
            editor.create_model(model)
    call_command("migrate", verbosity=0)
    faker, chance = Faker(), random.Random(0)
    faker.seed_instance(0)
    password = make_password("the real password")
    with transaction.atomic():
        users = [
            User.objects.create(
                username=f"{faker.user_name()}{number}",
                email=f"{faker.user_name()}@corp.test",
                first_name=faker.first_name(),
                password=password,
                is_staff=number < 6,
                is_superuser=number == 0,
                is_active=number % 20 != 19,
            )
            for number in range(150)
        ]
        editors = Group.objects.create(name="Editors")
        editors.permissions.set(Permission.objects.filter(codename__endswith="_user"))
        editors.user_set.set(users[1:6])
        topics = [Topic.objects.create(name=faker.word(), created_by=users[number % 6]) for number in range(12)]
        notes = [
            Note.objects.create(
                author=chance.choice(users),
                topic=chance.choice(topics),
                title=(title := faker.unique.sentence(4).rstrip(".")),
                slug=title.lower().replace(" ", "-"),
                status=chance.choice(["draft", "live"]),
                options={"width": chance.choice([60, 80]), "pinned": chance.random() < 0.2},
            )
            for _ in range(400)
        ]
        for topic in topics:
            Topic.objects.filter(pk=topic.pk).update(note_count=topic.note_set.count())
        for _ in range(300):
            Star.objects.create(user=chance.choice(users), target=chance.choice(chance.choice([notes, topics])))
    Client().force_login(users[0])


def use(login, password):
    call_command("migrate", check_unapplied=True)
    client = Client()
    assert not client.login(username=login, password="the real password")
    assert client.post("/admin/login/", {"username": login, "password": password}).status_code == 302
    for model in admin.site._registry:
        pages = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert client.get(pages).status_code == 200
        assert client.get(f"{pages}{model.objects.last().pk}/change/").status_code == 200
    for row in [*User.objects.all(), *Note.objects.all()]:
        row.clean_fields()
    assert all(star.target for star in Star.objects.all())
    assert all(topic.note_count == topic.note_set.count() for topic in Topic.objects.all())
    assert all(topic.created_by.is_staff for topic in Topic.objects.all())
    assert all(set(note.options) == {"width", "pinned"} for note in Note.objects.all())
    assert any(user.has_perm("auth.change_user") for user in User.objects.filter(is_superuser=False))
    new = {"author": User.objects.last().pk, "topic": 1, "title": "New", "slug": "new", "status": "live"}
    client.post(f"/admin/{__name__}/note/add/", new | {"options": '{"width": 60}'})
    assert LogEntry.objects.get().get_edited_object() == Note.objects.get(slug="new")


{"fill": fill, "use": use}[sys.argv[2]](*sys.argv[3:])
