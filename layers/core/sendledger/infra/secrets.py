"""Secrets Manager."""

from aws_lambda_powertools.utilities.parameters import SecretsProvider

from sendledger.infra.aws import Aws


def read_secret(aws: Aws, name: str) -> str:
    return str(SecretsProvider(boto3_client=aws.client("secretsmanager")).get(name))
