"""The part of EventBridge's pattern syntax that the template uses. Lambda's filters have the same syntax."""

from typing import Any


def matches(pattern: Any, value: Any) -> bool:
    """Nested fields, lists of exact values, and `exists`. A list in the event matches by any of its items."""
    if isinstance(pattern, dict):
        fields = value if isinstance(value, dict) else {}
        return all(matches(part, fields.get(name)) for name, part in pattern.items())
    if pattern == [{"exists": True}]:
        return value is not None
    return any(item in pattern for item in (value if isinstance(value, list) else [value]))
