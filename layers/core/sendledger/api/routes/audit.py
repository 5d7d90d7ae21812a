"""Who may do what, and who did what."""

from sendledger.api.operation import Answer, Call, Operations
from sendledger.api.queries import AuditQuery, address_plus_restored
from sendledger.api.views import moment
from sendledger.operate.audit import AuditFilters, list_entries
from sendledger_contract import responses
from sendledger_contract.addresses import parse_address
from sendledger_contract.operating import ROLES, Role

operations = Operations()
AuditPage = responses.Page[responses.AuditEntry]


@operations.add("GET /v1/audit", "support", returns=AuditPage, query=AuditQuery)
def get_audit(call: Call) -> Answer:
    """List operators' actions, newest first."""
    query = call.query(AuditQuery)
    about = [one for one in (query.message_id, query.person) if one]
    if query.address is not None:
        address = parse_address(address_plus_restored(query.address, call.raw_query), "address")
        about.append(call.runtime.hasher.recipient(address.value))
    filters = AuditFilters(
        about=tuple(about),
        action=query.action,
        actor=query.actor,
        since=query.since.timestamp() if query.since else 0,
        until=query.until.timestamp() if query.until else None,
    )
    entries, cursor = list_entries(call.store.audit, filters, query.cursor, query.limit, call.now())
    items = [
        responses.AuditEntry.model_validate({**vars(one), "id": f"aud_{one.position}", "at": moment(one.at)})
        for one in entries
    ]
    return Answer(AuditPage(items=items, next_cursor=cursor))


def _add_role_route(role: Role) -> None:
    """Only API Gateway knows what IAM allows a caller, so each role has a route that is open to it alone."""

    def confirm(call: Call) -> Answer:
        return Answer(responses.Caller(actor=call.caller.name, role=role))

    confirm.__name__ = f"confirm_{role}_role"
    confirm.__doc__ = f"Answer if the caller may act as {role}, and else refuse with a 403."
    beside_admin = () if role == "admin" else (role,)
    operations.add(f"GET /v1/roles/{role}", *beside_admin, returns=responses.Caller)(confirm)


for _role in ROLES:
    _add_role_route(_role)
