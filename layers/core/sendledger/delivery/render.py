"""Finding a stored template, and rendering it."""

from typing import Any

from sendledger.domain.compose import Parts
from sendledger.domain.errors import Problem
from sendledger.store.templates import Templates, TemplateVersion
from sendledger.templating.renderer import Renderer


def find_template(
    templates: Templates, name: str, version: int | None, missing: type[Problem] = Problem
) -> TemplateVersion:
    template = templates.get(name, version)
    if template is None:
        which = f"{name} with a version {version}" if version else name
        raise missing("template_not_found", f"There is no template named {which}.", "template")
    return template


def render(
    templates: Templates, renderer: Renderer, template: TemplateVersion, variables: dict[str, Any] | None
) -> Parts:
    try:
        return renderer.render(templates.source(template), variables or {})
    except Problem as problem:
        field = "variables" if problem.code == "missing_variable" else "template"
        where = "" if problem.field == "template" else f" (in the template's {problem.field})"
        raise Problem(problem.code, problem.detail + where, field) from None
