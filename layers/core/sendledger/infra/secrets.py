"""Secrets Manager."""

from sendledger.infra.aws import Aws


def read_secret(aws: Aws, name: str) -> str:
    return str(aws.client("secretsmanager").get_secret_value(SecretId=name)["SecretString"])
