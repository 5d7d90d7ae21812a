"""The floor: the least that a sender on botocore, Powertools, httpx and pydantic can do.

It reads no secret, checks no address and emits no metric. It has the send function's tunings that would help
any handler: no garbage collection while it loads, botocore without boto3 or parameter checks, a fixed user
agent, and the CA bundle parsed once.
"""

from sendledger.runtime.startup import loading

with loading():
    import os
    import uuid
    from typing import Any, Literal

    import botocore.session
    import httpx
    from aws_lambda_powertools import Logger
    from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
    from botocore.config import Config
    from pydantic import BaseModel

    from sendledger.infra.tls import share_tls_context, tls_context

    TABLE = os.environ["SENDLEDGER_TABLE"]
    dynamodb: Any = botocore.session.Session().create_client(
        "dynamodb", config=Config(parameter_validation=False, user_agent="floor")
    )
    share_tls_context(dynamodb)
    provider = httpx.Client(
        base_url=os.environ["PROVIDER_URL"], headers={"Authorization": "Bearer key"}, verify=tls_context()
    )
    logger = Logger(service="floor")
    app = APIGatewayHttpResolver()

    class Message(BaseModel):
        channel: Literal["email", "sms"]
        to: str
        subject: str | None = None
        text: str | None = None
        html: str | None = None


@app.post("/v1/messages")
def send() -> tuple[dict[str, str], int]:
    message = Message.model_validate_json(app.current_event.body or "")
    id = uuid.uuid4().hex
    key = {"pk": {"S": id}, "sk": {"S": "FLOOR"}}
    dynamodb.put_item(TableName=TABLE, Item=key | {"request": {"S": message.model_dump_json()}})
    listed = {"pk": {"S": message.to}, "sk": {"S": "SUPPRESSION"}}
    if "Item" in dynamodb.get_item(TableName=TABLE, Key=listed, ConsistentRead=True):
        return {"id": id, "state": "suppressed"}, 202
    parts = message.model_dump(exclude={"channel"}, exclude_none=True)
    if message.channel == "sms":
        parts["body"] = parts.pop("text")
    reply = provider.post(f"/v1/{message.channel}/send", json=parts)
    dynamodb.update_item(
        TableName=TABLE,
        Key=key,
        UpdateExpression="SET accepted_as = :id",
        ExpressionAttributeValues={":id": {"S": reply.json()["data"]["message_id"]}},
    )
    logger.info("request", extra={"message_id": id})
    return {"id": id, "state": "accepted"}, 202


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return app.resolve(event, context)
