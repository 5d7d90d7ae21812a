"""The local stack refuses what a function's role in template.yaml does not allow."""

import pytest
from botocore.exceptions import ClientError

from sendledger.operate.whole_store import WholeStore
from sendledger_local.roles import RoleAws


@pytest.mark.parametrize(
    ("function", "call", "lacks"),
    [
        (
            "SendFunction",
            lambda store: store.messages.newest((), "0", "~", 1),
            "Query on Table.Arn/index/listed",
        ),
        (
            "SendFunction",
            lambda store: store.recipients.erased_at("key"),
            "GetObject on Bucket.Arn/erased/key",
        ),
        ("UnsubscribeFunction", lambda store: store.messages.get("msg_1", 0), "GetItem on Table.Arn"),
        ("PublishFunction", lambda store: store.messages.get_many(["msg_1"]), "BatchGetItem on Table.Arn"),
    ],
)
def test_a_call_outside_the_role_is_refused_and_reported(service, function, call, lacks):
    denied, stack = [], service.stack
    with pytest.raises(ClientError, match="AccessDenied"):
        call(WholeStore(RoleAws(stack.aws, function, denied.append), stack.name, stack.name))
    [words] = denied
    assert function in words
    assert words.endswith(lacks)
