"""DynamoDB calls without boto3, which would take most of the suite's time. They still go over HTTP.

boto3 does make each call that fails, so that errors are its own, and every call of a client that has a hook.
"""

import socket
import threading
from collections import Counter, defaultdict
from functools import cached_property, partial

from sendledger.infra.aws import Aws
from sendledger_local.dynamodb_json import decode, encode
from sendledger_local.resources import emulator_aws, housekeeping_aws
from sendledger_local.roles import operation_of

_READS = ("get_item", "batch_get_item", "query", "scan")
_WRITES = ("put_item", "update_item", "delete_item", "batch_write_item", "transact_write_items")
_TARGETS = {
    **dict.fromkeys(_READS + _WRITES, "DynamoDB_20120810"),
    "get_records": "DynamoDBStreams_20120810",
}
_idle_connections = defaultdict(list)  # By endpoint.


class QuickAws(Aws):
    def __init__(self, endpoint):
        self._endpoint = endpoint
        self._clients = {}

    def client(self, service):
        return self._clients.get(service) or self._clients.setdefault(
            service, _Client(self._endpoint, service)
        )


class _Client:
    def __init__(self, endpoint, service):
        self.calls = Counter()  # Those on a table's items, by operation.
        self._endpoint, self._service = endpoint, service
        self._boto3 = self._shared = housekeeping_aws(endpoint).client(service)
        self._lock = threading.Lock()

    @cached_property
    def meta(self):
        """Hooks are registered here, so from now on it has a boto3 client of its own."""
        self._boto3 = emulator_aws(self._endpoint).client(self._service)
        return self._boto3.meta

    def __getattr__(self, name):
        return partial(self._call, name) if name in _TARGETS else getattr(self._boto3, name)

    def _call(self, method, **request):
        operation = operation_of(method)
        with self._lock:
            self.calls[operation] += 1
        if self._boto3 is self._shared:
            succeeded, answer = _post(self._endpoint, f"{_TARGETS[method]}.{operation}", encode(request))
            if succeeded:
                return decode(answer)
        return getattr(self._boto3, method)(**request)  # A call that failed changed nothing.


def _post(endpoint, target, body):
    host = endpoint.removeprefix("http://")
    try:
        connection, replies = _idle_connections[endpoint].pop()
    except IndexError:
        connection = socket.create_connection(host.split(":"))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        replies = connection.makefile("rb")
    head = f"POST / HTTP/1.1\r\nHost: {host}\r\nX-Amz-Target: {target}\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    status = replies.readline().split()[1]
    headers = dict(line.split(b": ", 1) for line in iter(replies.readline, b"\r\n"))
    answer = replies.read(int(headers[b"Content-Length"]))
    _idle_connections[endpoint].append((connection, replies))
    return status == b"200", answer
