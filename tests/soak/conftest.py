import pytest


@pytest.fixture
def one_shard(monkeypatch):
    """With few messages, asking the other shards would be most of the time."""
    monkeypatch.setattr("sendledger.store.message_item.DUE_SHARDS", 1)
    monkeypatch.setattr("sendledger.drain.run.DUE_SHARDS", 1)
