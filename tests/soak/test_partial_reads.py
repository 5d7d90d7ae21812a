"""A read that the table answers in parts is judged as the one read that it is."""

import pytest

from soak import oracle, world
from soak.faults import Faults
from soak.scenario import Fate, Other
from tests.soak.scripts import OTHER_EMAIL, message, path

pytestmark = pytest.mark.usefixtures("one_shard")


class EveryReadInParts(Faults):
    def at_table(self, operation, writes, on_index):
        return "half_done" if operation == "BatchGetItem" else None


def test_a_part_with_no_suppression_in_it_does_not_end_the_read():
    cc = (Other("cc", OTHER_EMAIL, Fate()),)
    emails = [message(f"person{n}@example.com", number=n, at=n, others=cc) for n in range(3, 23)]

    journal = world.run(path(*emails), EveryReadInParts())

    assert all(journal.histories[one].copies for one in emails)
    assert not [*map(str, oracle.judge(journal))]
