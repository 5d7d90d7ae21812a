import pytest


@pytest.fixture
def one_shard(monkeypatch):
    """With few messages, asking the other shards would be most of the time."""
    monkeypatch.setattr("sendledger.store.records.DUE_SHARDS", 1)
    monkeypatch.setattr("sendledger.delivery.drain.DUE_SHARDS", 1)
