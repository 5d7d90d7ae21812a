"""The template that each locale gets, pinned to one version for the whole run."""

from sendledger_cli.campaign.options import CampaignOptions
from sendledger_cli.errors import InputError
from sendledger_client import Client
from sendledger_contract.locales import language_tag
from sendledger_contract.responses import Template


class Translations:
    def __init__(self, client: Client, options: CampaignOptions) -> None:
        self._client, self._options = client, options
        self._by_locale: dict[str | None, Template] = {}
        try:
            self.default_locale = language_tag(options.shared_fields.get("locale") or "")
        except ValueError as error:
            raise InputError(f"--locale: {error}.") from None
        self.channel = self._fetch(self.default_locale).channel

    def template_for(self, locale: str | None) -> Template:
        template, asked = self._fetch(locale), self._options.channel or self.channel
        if template.channel != asked:
            raise InputError(f"The template {template.name} is for {template.channel}, not {asked}.")
        return template

    def _fetch(self, locale: str | None) -> Template:
        if locale not in self._by_locale:
            version = self._options.shared_fields.get("template_version")
            self._by_locale[locale] = self._client.template(
                self._options.template, version=version, locale=locale
            )
        return self._by_locale[locale]
