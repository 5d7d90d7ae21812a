"""The private bucket."""

from botocore.exceptions import ClientError

from sendledger.infra.aws import Aws


class Bucket:
    def __init__(self, aws: Aws, name: str) -> None:
        self._aws = aws
        self._name = name

    def put(self, key: str, data: bytes) -> None:
        self._aws.client("s3").put_object(Bucket=self._name, Key=key, Body=data)

    def get(self, key: str) -> bytes | None:
        try:
            data: bytes = self._aws.client("s3").get_object(Bucket=self._name, Key=key)["Body"].read()
        except ClientError as error:
            if error.response["Error"]["Code"] != "NoSuchKey":
                raise
            return None
        return data

    def delete(self, key: str) -> None:
        self._aws.client("s3").delete_object(Bucket=self._name, Key=key)
