"""usage: application.py URL. Calls a stack with both clients, where only the client is installed."""

import asyncio
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from sendledger_client import ApiError, AsyncClient, Client, Message, Problem

URL = sys.argv[1]
AWKWARD = "a+b/c%2f?#&=@example.com"

with Client(URL) as client:
    client.put_template("bill", channel="email", subject="Bill", text="{{ sum }}")
    bill = client.send(
        channel="email", to="ada@example.com", template="bill", variables={"sum": Decimal("19.90")}
    )
    assert (bill.state, client.content(bill.id).text) == ("accepted", "19.90")
    assert client.suppress(AWKWARD).address == AWKWARD
    assert [entry.address for entry in client.suppressions()] == [AWKWARD]
    assert client.health().checks
    assert [row.total for row in client.usage()] in ([], [1])
    assert next(client.messages(since=datetime.now(UTC) - timedelta(days=1))).id == bill.id


async def main():
    async with AsyncClient(URL) as client:
        texts = [{"channel": "sms", "to": to, "text": "Hi"} for to in ("+12025550142", "nobody")]
        assert [type(item) for item in (await client.send_batch(texts)).items] == [Message, Problem]
        assert len([message async for message in client.messages()]) == 2
        try:
            await client.cancel(bill.id)
        except ApiError as error:
            print(error.code)


asyncio.run(main())
