"""Keeps the user's AWS account, and their proxies, out of the local stack's reach."""

import os

REGION = "us-east-1"
ACCOUNT = "000000000000"
_DUMMY_AWS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "BOTO_CONFIG": os.devnull,
    "no_proxy": "*",  # With no proxy variable at all, macOS would supply the system's.
}


def isolate_environment() -> None:
    """Changes the whole process, because the SES adapter finds its own credentials, as it does on Lambda."""
    for name in list(os.environ):
        if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY"):
            del os.environ[name]
    os.environ.update(_DUMMY_AWS)
