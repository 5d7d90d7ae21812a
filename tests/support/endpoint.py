"""An application's endpoint for events. It checks each post with the `standardwebhooks` library."""

from contextlib import contextmanager
from dataclasses import dataclass

from standardwebhooks import Webhook

from sendledger_local.loopback import LoopbackServer

OK = 204, {}, b""


@dataclass
class Post:
    target: str
    headers: dict[str, str]
    body: bytes

    def verified(self, secret):
        """The event, or an error if its signature is wrong or stale."""
        return Webhook(secret).verify(self.body, self.headers)


def hang_up():
    """The application has the event, and its reply is lost."""
    raise ConnectionResetError


class Application:
    def __init__(self):
        self.posts = []
        self.first_replies = []  # Functions, one for each of the next posts.
        self.reply = lambda: OK

    def handle(self, method, target, headers, body):
        assert method == "POST"
        self.posts.append(Post(target, headers, body))
        return (self.first_replies.pop(0) if self.first_replies else self.reply)()


@contextmanager
def running_application():
    application = Application()
    with LoopbackServer(application.handle) as server:
        application.url = server.url
        yield application
