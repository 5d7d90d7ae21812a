"""Storing templates."""

from sendledger.domain.addresses import has_line_break
from sendledger.domain.compose import Parts, check_shape
from sendledger.domain.errors import Problem, TooLarge
from sendledger.domain.states import Channel
from sendledger.store.templates import Templates, TemplateVersion
from sendledger.templating.renderer import Renderer

_MAX_SUBJECT_SOURCE = 10_000


def put_template(
    templates: Templates, renderer: Renderer, name: str, channel: Channel, source: Parts, now: float
) -> TemplateVersion:
    check_shape(channel, source)
    subject = source.get("subject", "").strip()
    if len(subject) > _MAX_SUBJECT_SOURCE:
        raise TooLarge(
            "too_large", f"A subject's source may have {_MAX_SUBJECT_SOURCE} characters.", "subject"
        )
    if has_line_break(subject) and "{" not in subject:
        raise Problem("line_break", "The subject holds a line break or a control character.", "subject")
    renderer.check(source)
    return templates.put(name, channel, source, now)
