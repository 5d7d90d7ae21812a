"""Finding a stored template, and rendering it."""

from functools import partial
from typing import Any

from sendledger.providers.deadline import Deadline
from sendledger.suppression.unsubscribe_links import VARIABLE, WHO_GETS_A_LINK
from sendledger.templates.engine.renderer import RENDER_SECONDS, Renderer
from sendledger.templates.source import Source
from sendledger.templates.versions import Templates, TemplateVersion
from sendledger_contract.compose import Parts
from sendledger_contract.errors import Problem
from sendledger_contract.locales import best_translation

_TIME_TO_STORE = 4  # Seconds kept free after a render, to record its message and answer.


def find_template(
    templates: Templates,
    name: str,
    version: int | None = None,
    locale: str | None = None,
    missing: type[Problem] = Problem,
) -> TemplateVersion:
    picked = locale and best_translation(name, locale, templates.names_starting(f"{name}."))
    translation = templates.get(picked) if picked else None
    if translation and version:
        raise Problem(
            "ambiguous_version",
            f"The locale picks {translation.name}, which has versions of its own. To pin one, give "
            f"{translation.name} as the template.",
            "template_version",
        )
    template = translation or templates.get(name, version)
    if template is None:
        which = f"{name} with a version {version}" if version else name
        raise missing("template_not_found", f"There is no template named {which}.", "template")
    return template


def source_of(templates: Templates, template: TemplateVersion, missing: type[Problem] = Problem) -> Source:
    source = templates.source(template)
    if source is None:
        raise missing("template_not_found", f"The template {template.name} has been deleted.", "template")
    return source


def render(
    templates: Templates,
    renderer: Renderer,
    template: TemplateVersion,
    variables: dict[str, Any] | None,
    locale: str | None,
    timezone: str | None,
    deadline: Deadline,
) -> Parts:
    source, sms = source_of(templates, template), template.channel == "sms"
    if not sms and "subject" not in source.parts:
        detail = f"{template.name} has no subject, so it is only for other templates to extend or include."
        raise Problem("missing_content", detail, "template")
    has_time = partial(deadline.fits, RENDER_SECONDS + _TIME_TO_STORE)
    try:
        return renderer.render(
            source, variables or {}, locale=locale, timezone=timezone, sms=sms, has_time=has_time
        )
    except Problem as problem:
        if problem.code == "missing_variable" and repr(VARIABLE) in problem.detail:
            problem.detail = f"{problem.detail.rstrip('.')}. {WHO_GETS_A_LINK}"
        raise
