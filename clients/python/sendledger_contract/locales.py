"""A message's `locale`: its one spelling, and the templates that it picks."""

import re
from collections.abc import Iterable

# A language tag, or the POSIX form of one (de_CH.UTF-8). Extensions such as -u-ca-gregory are dropped.
_TAG = (
    r"(?ai)(?P<language>[a-z]{2,3})(?:[-_](?P<script>[a-z]{4}))?(?:[-_](?P<region>[a-z]{2}|\d{3}))?"
    r"(?:[-_](?P<variant>[a-z\d]{5,8}))?(?:[-_][a-z](?:[-_][a-z\d]{1,8})+)?(?:\.[\w-]+)?(?:@\w+)?"
)
# Codes that Java and Android still give for Hebrew, Indonesian and Yiddish.
_RENAMED = {"iw": "he", "in": "id", "ji": "yi"}
_DASHES = str.maketrans("\u2010\u2011\u2013", "---")


def language_tag(typed: str) -> str | None:
    """`de_ch` as `de-CH`. None for an empty field."""
    if not typed.strip():
        return None
    found = re.fullmatch(_TAG, typed.strip().translate(_DASHES))
    if not found:
        raise ValueError("give one language tag, such as de or de-CH")
    language, script, region, variant = (each or "" for each in found.groups())
    language = _RENAMED.get(language.lower(), language.lower())
    return "-".join(filter(None, (language, script.title(), region.upper(), variant.lower())))


def shortened(tag: str) -> list[str]:
    """`zh-Hant-TW`, `zh-Hant`, `zh-TW`, `zh`."""
    subtags = tag.split("-")
    tags = ["-".join(subtags[:length]) for length in range(len(subtags), 0, -1)]
    if len(subtags) > 2 and len(subtags[1]) == 4:
        tags.insert(-1, f"{subtags[0]}-{subtags[2]}")
    return tags


def best_translation(name: str, tag: str, names: Iterable[str]) -> str | None:
    """Which of these names the locale picks in place of `name`. Files are named `de_CH` and `de-ch` too."""
    by_tag: dict[str, str] = {}
    for each in names:
        by_tag.setdefault(each.removeprefix(f"{name}.").lower().replace("_", "-"), each)
    return next((by_tag[each] for each in shortened(tag.lower()) if each in by_tag), None)


def original_name(name: str) -> str | None:
    """`welcome`, for `welcome.de`. Three letters, as in `welcome.sms`, are seldom meant as a language."""
    original, _, suffix = name.rpartition(".")
    found = re.fullmatch(_TAG, suffix)
    return original if original and found and len(found["language"]) == 2 else None
