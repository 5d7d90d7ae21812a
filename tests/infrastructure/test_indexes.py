"""A stack of the last release must take this table in one update. The emulator allows what AWS would not."""

from copy import deepcopy

import pytest

from tests.infrastructure.template import RESOURCES, parse
from tests.support import release


@pytest.fixture(scope="module")
def released():
    return parse(release.read_text("template.yaml"))["Resources"]["Table"]["Properties"]


def keys(table, schema):
    types = {each["AttributeName"]: each["AttributeType"] for each in table["AttributeDefinitions"]}
    return [(key["AttributeName"], types[key["AttributeName"]], key["KeyType"]) for key in schema]


def indexes(table, kind):
    return {
        index["IndexName"]: (
            keys(table, index["KeySchema"]),
            index["Projection"]["ProjectionType"],
            set(index["Projection"].get("NonKeyAttributes", ())),
        )
        for index in table.get(kind, ())
    }


def obstacles(old, new):
    """Why CloudFormation would refuse the update, or replace the table with an empty one."""
    before, after = (indexes(table, "GlobalSecondaryIndexes") for table in (old, new))
    found = [f"changes {name}" for name in before if name in after and before[name] != after[name]]
    if len(added_or_removed := before.keys() ^ after.keys()) > 1:
        found.append(f"adds or removes more than one index: {', '.join(sorted(added_or_removed))}")
    if keys(old, old["KeySchema"]) != keys(new, new["KeySchema"]):
        found.append("changes the table's key")
    if indexes(old, "LocalSecondaryIndexes") != indexes(new, "LocalSecondaryIndexes"):
        found.append("changes the local indexes")
    return found


def test_the_released_table_becomes_this_one_in_one_update(released):
    assert obstacles(released, RESOURCES["Table"]["Properties"]) == []


def add(table, kind="GlobalSecondaryIndexes"):
    found = table.setdefault(kind, [])
    found.append(table["GlobalSecondaryIndexes"][0] | {"IndexName": f"new{len(found)}"})


def remove(table):
    table["GlobalSecondaryIndexes"].pop()


def project_more(table):
    table["GlobalSecondaryIndexes"][0]["Projection"]["NonKeyAttributes"].append("record")


def drop_a_sort_key(table):
    table["GlobalSecondaryIndexes"][0]["KeySchema"].pop()


def change_a_keys_type(table):
    table["AttributeDefinitions"][-1]["AttributeType"] = "B"


def change_the_tables_key(table):
    table["KeySchema"].pop()


def add_a_local_index(table):
    add(table, "LocalSecondaryIndexes")


def reorder(table):
    table["GlobalSecondaryIndexes"].reverse()


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ([add], True),
        ([remove], True),
        ([reorder], True),
        ([add, add], False),
        ([remove, remove], False),
        ([remove, add], False),
        ([project_more], False),
        ([drop_a_sort_key], False),
        ([change_a_keys_type], False),
        ([change_the_tables_key], False),
        ([add_a_local_index], False),
    ],
)
def test_the_comparison_follows_cloudformations_rule(released, changes, allowed):
    table = deepcopy(released)
    for change in changes:
        change(table)
    assert (obstacles(released, table) == []) == allowed
