"""Templates."""

import re

from sendledger.admin import templates
from sendledger.api import responses
from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import TemplatePageQuery, TemplateQuery
from sendledger.api.requests import PreviewRequest, TemplateRequest
from sendledger.api.views import moment
from sendledger.delivery.render import find_template, render
from sendledger.delivery.sms_guards import destination_fault
from sendledger.domain.addresses import parse_recipient
from sendledger.domain.compose import Parts, checked_parts, given_parts
from sendledger.domain.errors import NotFound, Problem
from sendledger.domain.request import NAME_PATTERN
from sendledger.domain.segments import count_segments
from sendledger.store.templates import TemplateVersion

operations = Operations()
TemplatePage = responses.Page[responses.TemplateSummary]
_NO_PARTS = dict.fromkeys(("subject", "text", "html"))


def _name(call: Call) -> str:
    if not re.fullmatch(NAME_PATTERN, call.path["name"]):
        raise Problem(
            "invalid_name", "A name is up to 100 letters, digits, dots, dashes and underscores.", "name"
        )
    return call.path["name"]


def _fields(template: TemplateVersion, parts: Parts | None = None) -> dict[str, object]:
    return {**vars(template), "created_at": moment(template.created_at), **_NO_PARTS, **(parts or {})}


@operations.add("PUT /v1/templates/{name}", returns=responses.Template, body=TemplateRequest)
def put_template(call: Call) -> Answer:
    """Store a template. A change makes a new version."""
    request = call.body(TemplateRequest)
    source = given_parts(request.subject, request.text, request.html)
    template = templates.put_template(
        call.store.templates, call.runtime.renderer, _name(call), request.channel, source, call.now()
    )
    return Answer(responses.Template.model_validate(_fields(template, source)))


@operations.add("GET /v1/templates/{name}", "support", returns=responses.Template, query=TemplateQuery)
def get_template(call: Call) -> Answer:
    """Get a template's latest version, or the one asked for."""
    template = find_template(call.store.templates, _name(call), call.query(TemplateQuery).version, NotFound)
    return Answer(responses.Template.model_validate(_fields(template, call.store.templates.source(template))))


@operations.add("GET /v1/templates", "support", returns=TemplatePage, query=TemplatePageQuery)
def get_templates(call: Call) -> Answer:
    """List templates by name."""
    query = call.query(TemplatePageQuery)
    found, cursor = call.store.templates.page(query.cursor or " ", query.limit)
    items = [responses.TemplateSummary.model_validate(_fields(template)) for template in found]
    return Answer(TemplatePage(items=items, next_cursor=cursor))


@operations.add("POST /v1/templates/{name}/preview", returns=responses.Preview, body=PreviewRequest)
def preview_template(call: Call) -> Answer:
    """Render a template without sending it."""
    request = call.body(PreviewRequest, optional=True)
    template = find_template(call.store.templates, _name(call), request.template_version, NotFound)
    if request.to is not None:
        to = parse_recipient(request.to, "to", template.channel)
        if to.channel == "sms" and (fault := destination_fault(call.runtime.settings, to)):
            raise fault
    parts = checked_parts(
        template.channel, render(call.store.templates, call.runtime.renderer, template, request.variables)
    )
    segments = count_segments(parts["text"]) if template.channel == "sms" else None
    return Answer(responses.Preview.model_validate({**_fields(template, parts), "segments": segments}))
