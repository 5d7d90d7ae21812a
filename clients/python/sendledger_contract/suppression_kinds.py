"""The kinds of suppression, what each blocks, and how lifting one at a provider can end."""

from typing import Literal

# The widest first, which is the order in which an address's entries are shown.
Kind = Literal[
    "hard_bounce", "operator", "complaint", "opt_out", "provider_list", "topic_complaint", "unsubscribe"
]
Scope = Literal["everything", "all_but_essential", "every_topic", "one_topic"]
LiftStatus = Literal[
    "lifted",
    "not_listed",
    "refused",  # The provider will not lift this entry.
    "unsupported",  # It has no call for that.
    "failed",  # Not known: the call did not work.
]
