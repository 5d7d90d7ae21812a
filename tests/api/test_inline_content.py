"""A message's content comes with its inline files only where the caller asks for them."""

import base64

import pytest

from tests.support.service import body, email


@pytest.mark.parametrize(("size", "given"), [(2 * 1024 * 1024, True), (2 * 1024 * 1024 + 1, False)])
def test_inline_files_come_on_request_while_they_fit(start_service, size, given):
    service = start_service(email=["postmark"])
    logo = base64.b64encode(b"\x89PNG\r\n\x1a\n".ljust(size, b"\0")).decode()
    files = [
        {"filename": "logo.png", "content": logo, "content_id": "logo"},
        {"filename": "terms.txt", "content": base64.b64encode(b"The terms").decode()},
    ]
    path = service.path(service.send(email(html='<img src="cid:logo">', attachments=files)), "content")

    def contents(**query):
        return [file["content"] for file in body(service.http.get(path, params=query))["attachments"]]

    assert contents() == [None, None]
    assert contents(inline=True) == [logo if given else None, None]
