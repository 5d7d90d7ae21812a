"""Where the listener listens, and what it asks of a client there."""

import hmac
import ipaddress
import ssl
from dataclasses import dataclass, field
from pathlib import Path

PASSWORD_VARIABLE = "SENDLEDGER_SMTP_PASSWORD"
_SHORTEST_PASSWORD = 16


class AccessError(Exception):
    """The listener must not start with these settings."""


@dataclass(frozen=True)
class Access:
    host: str
    tls: ssl.SSLContext | None = None
    password: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if _is_loopback(self.host):
            return
        if not self.tls or not self.password:
            raise AccessError(
                "Other machines could send mail through that address, so it needs TLS and a password. "
                f"Give --tls-cert and --tls-key, and set {PASSWORD_VARIABLE}."
            )
        if len(self.password) < _SHORTEST_PASSWORD:
            raise AccessError(
                f"Off loopback, {PASSWORD_VARIABLE} needs {_SHORTEST_PASSWORD} characters or more."
            )

    def admits(self, password: bytes) -> bool:
        """With none set, any will do: some programs cannot be told not to log in."""
        return not self.password or hmac.compare_digest(password, self.password.encode())


def load_tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        if key:
            raise AccessError("--tls-key needs --tls-cert.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # So that OpenSSL does not prompt.
    except OSError as error:
        raise AccessError(
            f"Cannot use the certificate and its key: {error.strerror}. Give PEM files that belong together, "
            "with no passphrase."
        ) from None
    return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
