"""Plain HTTP is allowed only to this machine, for providers and for the client alike."""

import ipaddress

import httpx


def is_loopback(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"
