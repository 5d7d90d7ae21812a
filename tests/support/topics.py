"""Emails with a topic, and the links in them."""

from tests.support.service import ADA, email

ONE_CLICK = {"List-Unsubscribe": "One-Click"}


def digest(to=ADA, topic="digest", **fields):
    return email(to, topic=topic, **{"text": "News. Unsubscribe: {{ unsubscribe_url }}"} | fields)


def link_in(copy):
    return copy.text.rpartition(" ")[2]


def sent_link(service, request=None):
    """Sends a digest, and gives it and its link."""
    request = request or digest()
    sent = service.send(request)
    return sent, link_in(service.copies(request["to"])[-1])


def entries(service, address=ADA, **query):
    found = service.items("/v1/suppressions", address=address, **query)
    return [(entry["kind"], entry["topic"]) for entry in found]


def entry_events(service):
    return [
        (event["detail-type"], event["detail"])
        for event in service.events()
        if event["detail-type"].startswith("suppression.")
    ]
