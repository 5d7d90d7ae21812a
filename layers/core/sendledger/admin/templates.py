"""Storing and rendering templates."""

from typing import Any

from sendledger.delivery.work import Work
from sendledger.domain.addresses import has_line_break
from sendledger.domain.compose import Parts, check_shape
from sendledger.domain.errors import Problem, TooLarge
from sendledger.domain.states import Channel
from sendledger.store.templates import TemplateVersion

_MAX_SUBJECT_SOURCE = 10_000


def put_template(work: Work, name: str, channel: Channel, source: Parts) -> TemplateVersion:
    check_shape(channel, source)
    subject = source.get("subject", "").strip()
    if len(subject) > _MAX_SUBJECT_SOURCE:
        raise TooLarge(
            "too_large", f"A subject's source may have {_MAX_SUBJECT_SOURCE} characters.", "subject"
        )
    if has_line_break(subject) and "{" not in subject:
        raise Problem("line_break", "The subject holds a line break or a control character.", "subject")
    work.runtime.renderer.check(source)
    return work.store.templates.put(name, channel, source, work.now())


def find_template(
    work: Work, name: str, version: int | None, missing: type[Problem] = Problem
) -> TemplateVersion:
    template = work.store.templates.get(name, version)
    if template is None:
        which = f"{name} with a version {version}" if version else name
        raise missing("template_not_found", f"There is no template named {which}.", "template")
    return template


def render(work: Work, template: TemplateVersion, variables: dict[str, Any] | None) -> Parts:
    try:
        return work.runtime.renderer.render(work.store.templates.source(template), variables or {})
    except Problem as problem:
        field = "variables" if problem.code == "missing_variable" else "template"
        where = "" if problem.field == "template" else f" (in the template's {problem.field})"
        raise Problem(problem.code, problem.detail + where, field) from None
