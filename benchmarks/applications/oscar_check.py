"""A plain Oscar shop on a twin."""

import sys
import tempfile
import types

import checking
import django
import oscar
import oscar.defaults
from django.conf import settings

PROCESSORS = [
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
    "django.template.context_processors.request",
    "oscar.apps.search.context_processors.search_form",
    "oscar.apps.checkout.context_processors.checkout",
    "oscar.core.context_processors.metadata",
]
settings.configure(
    **{name: value for name, value in vars(oscar.defaults).items() if name.startswith("OSCAR_")},
    **checking.SETTINGS,
    INSTALLED_APPS=[*oscar.INSTALLED_APPS, "sorl.thumbnail"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "oscar.apps.basket.middleware.BasketMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": PROCESSORS},
        }
    ],
    HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
    MEDIA_ROOT=tempfile.mkdtemp(),
    ROOT_URLCONF=__name__,
    SECRET_KEY="none",
    SITE_ID=1,
    STATIC_URL="/static/",
    USE_TZ=True,
)
django.setup()

from django.apps import apps  # noqa: E402
from django.contrib import admin  # noqa: E402
from django.contrib.admin.models import LogEntry  # noqa: E402
from django.db.models import Count, F, Sum  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import include, path  # noqa: E402
from oscar.apps.offer import results  # noqa: E402

model = apps.get_model
urlpatterns = [path("admin/", admin.site.urls), path("", include(apps.get_app_config("oscar").urls[0]))]


class ChangesOwnerName(model("offer.Benefit")):
    """An offer of the sandbox names a class of its own."""

    name = description = "Nothing"

    class Meta:
        app_label = "offer"
        proxy = True

    def apply(self, basket, condition, offer):
        return results.ZERO_DISCOUNT


sys.modules["apps"] = types.ModuleType("apps")
sys.modules["apps.offers"] = sys.modules[__name__]


def the_dashboard_opens():
    lists = ["", "orders/", "users/", "reviews/", "catalogue/", "offers/", "users/alerts/", "orders/statistics/"]
    orders = [f"orders/{one.number}/" for one in model("order.Order").objects.all()[:25]]
    users = [f"users/{one.pk}/" for one in model("auth.User").objects.exclude(orders=None)[:10]]
    checking.opens(checking.logged_in(), "/admin/", *(f"/dashboard/{end}" for end in [*lists, *orders, *users]))


def the_shop_opens():
    things = [
        *model("catalogue.Product").objects.exclude(reviews=None)[:10],
        *model("catalogue.Category").objects.all(),
    ]
    checking.opens(Client(), "/catalogue/", *(one.get_absolute_url() for one in things))


def a_customer_sees_their_account():
    for user in model("auth.User").objects.exclude(orders=None).exclude(wishlists=None).filter(is_active=True)[:3]:
        client = Client()
        assert client.login(username=user.username, password=checking.PASSWORD)
        ends = ["profile/", "orders/", f"orders/{user.orders.first().number}/", "addresses/", "emails/", "wishlists/"]
        checking.opens(
            client, "/basket/", user.wishlists.first().get_absolute_url(), *(f"/accounts/{end}" for end in ends)
        )


def trees_are_sound():
    checking.is_sound(model("catalogue.Category"))


def addresses_are_valid():
    for address in [*model("order.ShippingAddress").objects.all(), *model("address.UserAddress").objects.all()]:
        address.ensure_postcode_is_valid_for_country()
        assert address.phone_number.is_valid()


def totals_add_up():
    orders = model("order.Order").objects.annotate(of_lines=Sum("lines__line_price_incl_tax"))
    assert not orders.filter(of_lines=None).exists()
    assert not orders.exclude(total_incl_tax=F("of_lines") + F("shipping_incl_tax")).exists()
    records = model("analytics.UserRecord").objects.annotate(orders=Count("user__orders"))
    assert not records.exclude(num_orders=F("orders")).exists()


def the_log_leads_to_its_objects():
    assert all(entry.get_edited_object() for entry in LogEntry.objects.all())


def a_new_order_is_saved():
    client = checking.logged_in()
    before = model("order.Order").objects.count()
    product = (
        model("catalogue.Product").objects.filter(structure="standalone", stockrecords__num_in_stock__gt=99).first()
    )
    client.post(f"/basket/add/{product.pk}/", {"quantity": 1})
    address = {"first_name": "A", "last_name": "B", "line1": "1 High Street", "line4": "Leeds", "postcode": "LS1 4AP"}
    client.post("/checkout/shipping-address/", address | {"country": "GB"}, follow=True)
    client.post("/checkout/preview/", {"action": "place_order"}, follow=True)
    assert model("order.Order").objects.count() == before + 1


checking.run(
    the_dashboard_opens,
    the_shop_opens,
    a_customer_sees_their_account,
    trees_are_sound,
    addresses_are_valid,
    totals_add_up,
    the_log_leads_to_its_objects,
    a_new_order_is_saved,
)
