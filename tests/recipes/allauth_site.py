"""A site on django-allauth, and a visitor who signs in each way. Prints the secrets that worked.

It runs in a process of its own, since Django is set up once for each. The argument names the adapter here.
"""

import json
import os
import re
import sys

import django
import httpx
from django.conf import settings

ADA, PHONE = "ada@example.com", "+12025550142"
BACKEND = "sendledger_client.django.EmailBackend"
MIDDLEWARE = ("sessions.middleware.Session", "auth.middleware.Authentication", "messages.middleware.Message")

settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF="allauth.urls",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=[
        *(f"django.contrib.{each}" for each in ("auth", "contenttypes", "sessions", "messages")),
        *("allauth", "allauth.account"),
    ],
    MIDDLEWARE=[
        *(f"django.contrib.{each}Middleware" for each in MIDDLEWARE),
        "allauth.account.middleware.AccountMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    AUTHENTICATION_BACKENDS=["allauth.account.auth_backends.AuthenticationBackend"],
    **(
        {"MAILERS": {"default": {"BACKEND": BACKEND}}}
        if django.VERSION >= (6, 1)
        else {"EMAIL_BACKEND": BACKEND}
    ),
    ACCOUNT_ADAPTER=f"__main__.{sys.argv[1]}",
    ACCOUNT_LOGIN_BY_CODE_ENABLED=True,
    ACCOUNT_LOGIN_METHODS={"email", "phone"},
    ACCOUNT_SIGNUP_FIELDS=["email*", "phone", "password1*"],
    ACCOUNT_CONFIRM_EMAIL_ON_GET=True,
)
django.setup()

from allauth.account.adapter import DefaultAccountAdapter  # noqa: E402
from allauth.account.models import EmailAddress  # noqa: E402
from allauth_adapter import SendledgerAdapter, sendledger  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.test import Client as Browser  # noqa: E402


class OnePhone:
    def get_phone(self, user):
        return PHONE, True

    def get_user_by_phone(self, phone):
        return User.objects.get()

    def set_phone(self, user, phone, verified):
        pass

    def set_phone_verified(self, user, phone):
        pass


class Recipe(OnePhone, SendledgerAdapter):
    pass


class Unmarked(OnePhone, DefaultAccountAdapter):
    def send_verification_code_sms(self, user, phone, code, **kwargs):
        sendledger().send(channel="sms", to=phone, text=f"Use {code} to sign in")


def received(pattern):
    inbox = httpx.get(f"{os.environ['SENDLEDGER_URL']}/_dev/inbox", trust_env=False).json()["items"]
    return re.search(pattern, inbox[-1]["text"])


def sign_in_by_code(**who):
    browser = Browser()
    confirm = browser.post("/login/code/", who).url
    code = received(r"[A-Z]{4}-[A-Z]{4}")[0]
    browser.post(confirm, {"code": code})
    assert "_auth_user_id" in browser.session
    return code


def confirm_address():
    browser = Browser()
    browser.post("/signup/", {"email": ADA, "password1": "correct horse"})
    link = received(r"/confirm-email/(\S+)/")
    browser.get(link[0])
    assert EmailAddress.objects.get().verified
    return link[1]


def reset_password():
    browser = Browser()
    browser.post("/password/reset/", {"email": ADA})
    link = received(r"/password/reset/key/(\S+)/")
    browser.post(browser.get(link[0]).url, {"password1": "battery staple", "password2": "battery staple"})
    assert User.objects.get().check_password("battery staple")
    return link[1]


call_command("migrate", verbosity=0)
print(
    json.dumps(
        [confirm_address(), sign_in_by_code(email=ADA), sign_in_by_code(phone=PHONE), reset_password()]
    )
)
