"""Wagtail's bakerydemo on a twin. It runs in a checkout of that project."""

import importlib
import shutil
import sys
import tempfile

import checking
import django
from django.conf import settings

sys.path.append(".")
own = {
    name: value for name, value in vars(importlib.import_module("bakerydemo.settings.dev")).items() if name.isupper()
}
own["INSTALLED_APPS"] = [*own["INSTALLED_APPS"], "django.contrib.postgres"]
own["MEDIA_ROOT"] = shutil.copytree("bakerydemo/base/fixtures/media", tempfile.mkdtemp(), dirs_exist_ok=True)
settings.configure(**own | checking.SETTINGS)
django.setup()

from django.apps import apps  # noqa: E402
from django.test import Client  # noqa: E402
from wagtail.models import Collection, Comment, Page, PageLogEntry, Revision  # noqa: E402


def the_site_opens():
    checking.opens(Client(), "/search/?query=bread", *(page.url for page in Page.objects.live().filter(depth__gt=1)))


def the_admin_opens():
    lists = ["", "pages/", "images/", "documents/", "users/", "groups/", "forms/", "workflows/list/", "redirects/"]
    reports = [f"reports/{name}/" for name in ("site-history", "workflow", "workflow_tasks", "aging-pages", "locked")]
    forms = [f"forms/submissions/{page.pk}/" for page in apps.get_model("base.FormPage").objects.all()]
    users = [f"users/edit/{user.pk}/" for user in apps.get_model("auth.User").objects.exclude(groups=None)[:3]]
    pages = {*Page.objects.filter(depth__gt=1).order_by("content_type").distinct("content_type")}
    pages |= {comment.page for comment in Comment.objects.all()[:5]}
    details = [f"pages/{page.pk}/{end}/" for page in pages for end in ("edit", "history")]
    checking.opens(checking.logged_in(), *(f"/admin/{end}" for end in [*lists, *reports, *forms, *users, *details]))


def trees_are_sound():
    checking.is_sound(Page)
    checking.is_sound(Collection)


def revisions_lead_to_their_objects_and_people():
    users = {None, *apps.get_model("auth.User").objects.values_list("pk", flat=True)}
    assert all(revision.as_object() for revision in Revision.objects.all())
    assert {revision.content.get("owner") for revision in Revision.objects.all()} <= users
    assert set(PageLogEntry.objects.values_list("user_id", flat=True)) <= users


def a_new_page_is_saved():
    parent = apps.get_model("base.HomePage").objects.get()
    form = {"title": "New", "slug": "new", "body-count": 0, "action-publish": "yes"}
    checking.logged_in().post(f"/admin/pages/add/base/standardpage/{parent.pk}/", form)
    checking.opens(Client(), "/new/")


checking.run(
    the_site_opens, the_admin_opens, trees_are_sound, revisions_lead_to_their_objects_and_people, a_new_page_is_saved
)
