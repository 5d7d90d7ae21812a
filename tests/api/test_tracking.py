"""A provider's tracking is off for a sensitive email, wherever one message can say so."""

import pytest

from tests.support.service import BOB, email


@pytest.mark.parametrize(("provider", "opens"), [("postmark", True), ("sendgrid", False), ("ses", False)])
def test_only_a_sensitive_emails_links_are_not_tracked(start_service, provider, opens):
    service = start_service(email=[provider])
    service.send(email(essential=True))
    service.send(email(BOB))
    tracked = [(copy.tracks_links, copy.tracks_opens) for copy in service.simulator.inbox]
    assert tracked == [(False, opens), (True, True)]
    assert b"track" not in service.calls("send", BOB)[0].raw.lower()
