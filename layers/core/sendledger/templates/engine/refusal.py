"""Why a template cannot be stored or rendered."""


class Refusal(Exception):
    """`field` is the request's field at fault, where that is not the template."""

    def __init__(self, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.field = field
