"""Bearer keys. Only a hash is stored; a key is 256 random bits, so a plain one is enough."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from sendledger.store.table import ConditionFailed, Item, Key, Table, new_item, number
from sendledger_contract.errors import Conflict, Problem
from sendledger_contract.operating import ROLES, Role

_PARTITION = "KEY#all"
_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_KEY = re.compile(rf"slk_(?P<name>{_NAME})_[0-9a-f]{{64}}")


@dataclass(frozen=True)
class ApiKey:
    name: str
    roles: tuple[Role, ...]
    created_at: float


def _key(name: str) -> Key:
    return _PARTITION, name


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _api_key(item: Item) -> ApiKey:
    held = item["role"]["S"].split()
    return ApiKey(item["sk"]["S"], tuple(role for role in ROLES if role in held), number(item, "created_at"))


class Keys:
    def __init__(self, table: Table) -> None:
        self._table = table

    def create(self, name: str, roles: Collection[Role], now: float) -> str:
        if not re.fullmatch(_NAME, name):
            raise Problem(
                "invalid_name",
                "A key's name is up to 64 letters, digits, dots, dashes and underscores.",
                "name",
            )
        secret = f"slk_{name}_{secrets.token_hex(32)}"
        held = " ".join(role for role in ROLES if role in roles)
        item = new_item(_key(name), role=held, created_at=now, digest=_digest(secret))
        try:
            self._table.put(item, "attribute_not_exists(pk) OR digest = :digest", {"digest": _digest(secret)})
        except ConditionFailed:
            raise Conflict("key_exists", f"There is already a key named {name}.", "name") from None
        return secret

    def all(self) -> list[ApiKey]:
        return [_api_key(item) for item in self._table.query("pk = :keys", {"keys": _PARTITION})]

    def revoke(self, name: str) -> bool:
        existed = bool(name) and self._table.get(_key(name)) is not None
        if existed:
            self._table.delete(_key(name))
        return existed

    def holder(self, authorization: str) -> ApiKey | None:
        """The key in an `Authorization` header, if it is one of ours."""
        scheme, _, secret = authorization.strip().partition(" ")
        shape = _KEY.fullmatch(secret.strip()) if scheme.lower() == "bearer" else None
        item = shape and self._table.get(_key(shape["name"]))
        if shape and item and hmac.compare_digest(item["digest"]["S"], _digest(shape[0])):
            return _api_key(item)
        return None
