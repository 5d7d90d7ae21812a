"""django-allauth's codes and links, by email and SMS. Name this class, or a subclass, in ACCOUNT_ADAPTER."""

from functools import cache
from typing import Any

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings

from sendledger_client import Client
from sendledger_client.django import mail_options

sendledger = cache(Client)


class SendledgerAdapter(DefaultAccountAdapter):
    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        # A code is not worth sending once allauth would refuse it. Notices keep the default of a day.
        confirmation = app_settings.EMAIL_VERIFICATION_BY_CODE_TIMEOUT if "code" in context else None
        kind = template_prefix.rpartition("/")[2]
        life = {
            "login_code": app_settings.LOGIN_BY_CODE_TIMEOUT,
            "password_reset_code": app_settings.PASSWORD_RESET_BY_CODE_TIMEOUT,
            "password_reset_key": min(settings.PASSWORD_RESET_TIMEOUT, 86400),
        }.get(kind, confirmation)
        # The other mail is a security alert, but this goes to any address that a stranger types.
        essential = kind != "unknown_account"
        with mail_options(essential=essential, ttl_seconds=life, tags={"kind": kind}):
            super().send_mail(template_prefix, email, context)

    def send_verification_code_sms(self, user: Any, phone: str, code: str, **kwargs: Any) -> None:
        # No fallback to email: this code must prove that they hold the phone.
        sendledger().send(
            channel="sms",
            to=phone,
            text=f"Your code is {code}",
            essential=True,
            ttl_seconds=min(app_settings.LOGIN_BY_CODE_TIMEOUT, app_settings.PHONE_VERIFICATION_TIMEOUT),
        )
