"""The fields that are stored by writing a whole item. Older code would drop any that it did not know."""

import ast
import dataclasses
import importlib
import pkgutil
from itertools import count
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

import sendledger
from sendledger.providers.health.rules import Health
from sendledger.store.codec import Codec
from sendledger.templates.versions import TemplateVersion
from sendledger_contract.content import Content

_numbers = count(2)


def filled(kind, within=()):
    """A value of this type, in which no field is empty and no two numbers or texts are the same."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return filled(next(one for one in arguments if one is not NoneType), within)
    if origin is Literal:
        return arguments[-1]
    if origin is tuple:
        return tuple(filled(one, within) for one in arguments if one is not ...)
    if origin is dict:
        return {"*": filled(arguments[1], within)}
    if dataclasses.is_dataclass(kind):
        if within.count(kind) == 2:  # A fallback holds a message, which could hold a fallback.
            return None
        return kind(**{name: filled(one, (*within, kind)) for name, one in get_type_hints(kind).items()})
    number = next(_numbers)
    return {bool: True, int: number, float: number + 0.5}.get(kind, f"text {number}")


def stored_fields():
    fields = set()
    documents = [TypeAdapter(kind) for kind in (Content, Health, TemplateVersion)]
    for found in pkgutil.walk_packages(sendledger.__path__, "sendledger."):
        module = importlib.import_module(found.name)
        if not {"new_item", "Table"} & vars(module).keys():
            continue
        documents += [value for value in vars(module).values() if isinstance(value, TypeAdapter)]
        documents += [value.adapter for value in vars(module).values() if isinstance(value, Codec)]
        for node in ast.walk(ast.parse(Path(module.__file__).read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "new_item":
                fields |= {f"item.{keyword.arg}" for keyword in node.keywords if keyword.arg}
    for schema in (document.json_schema() for document in documents):
        for shape in (schema, *schema.get("$defs", {}).values()):
            for name, field in shape.get("properties", {}).items():
                default = f"={field['default']!r}" if field.get("default") else ""  # It is not stored.
                fields.add(f"{shape['title']}.{name}{default}")
    return sorted(fields)
