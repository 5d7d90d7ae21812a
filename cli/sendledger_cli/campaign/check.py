"""The stack's own checks, made before anything is sent, so that a dry run finds what a real one would."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from sendledger.api.responses import Preview, Template
from sendledger.delivery.prepare import MAX_DAYS_AHEAD
from sendledger.domain.compose import compose
from sendledger.domain.errors import Problem
from sendledger.domain.request import MessageRequest
from sendledger_cli.campaign.options import CampaignOptions
from sendledger_cli.campaign.rows import Row, Rows
from sendledger_cli.errors import InputError
from sendledger_cli.output import Output
from sendledger_cli.parallel import for_each
from sendledger_cli.sheets.table import Fault
from sendledger_client import ApiError, Client
from sendledger_client.fields import to_request


@dataclass(frozen=True)
class Checker:
    client: Client
    options: CampaignOptions
    template: Template

    def render(self, row: Row) -> Preview:
        return self.client.preview(
            self.template.name, row.variables, version=self.template.version, to=row.to.value
        )

    def check_rows(self, out: Output, rows: Rows) -> tuple[dict[int, Preview], list[Fault]]:
        """The good rows' previews by line, and the faults. Bodies are dropped, to save memory."""

        def check(row: Row) -> Preview | Fault:
            try:
                return self.render(row).model_copy(update={"text": None, "html": None})
            except ApiError as error:
                if error.status not in (400, 413, 422):
                    raise
                return _fault(error, row, rows)

        found = dict(
            zip(
                (row.line for row in rows.good), for_each(out, "Checking rows", check, rows.good), strict=True
            )
        )
        previews = {line: each for line, each in found.items() if isinstance(each, Preview)}
        return previews, [each for each in found.values() if isinstance(each, Fault)]

    def check_shared_fields(self, any_row: Row) -> None:
        fields, channel = self.options.shared_fields, self.template.channel
        try:
            request = MessageRequest.model_validate(to_request(fields) | {"channel": channel})
            compose(request, any_row.to, {"text": "-"} | ({"subject": "-"} if channel == "email" else {}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
        except Problem as problem:
            raise InputError(f"{problem.field}: {problem.detail}") from None
        # A real run leaves this to the stack, whose clock is the one that counts.
        latest = datetime.now(UTC) + timedelta(days=MAX_DAYS_AHEAD)
        if self.options.dry_run and (fields.get("send_at") or latest) > latest:
            raise InputError(f"send_at: A message may be scheduled at most {MAX_DAYS_AHEAD} days ahead.")


def _fault(error: ApiError, row: Row, rows: Rows) -> Fault:
    """The stack's refusal, in terms of the file. A missing column is said once, and not for every row."""
    detail, no_column = error.problem.detail, rows.variables_with_no_column
    if error.code == "missing_variable":
        if any(repr(name) in detail for name in no_column):
            raise InputError(
                f"The file has no column for the template's {', '.join(no_column)}. "
                f"Its header has: {', '.join(rows.header)}."
            ) from None
        if empty := [name for name in row.empty_variables if repr(name) in detail]:
            detail = f"{empty[0]} is empty. Fill it in, or add --allow-empty."
    return Fault(row.line, detail)
