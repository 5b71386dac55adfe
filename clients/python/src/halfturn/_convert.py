"""Between Python values and the API's messages, by the names of their fields."""

import dataclasses
import difflib
import functools
import json
import re
import types
import typing
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from ._schema import Message
from .errors import InvalidArgumentError

T = TypeVar("T")

# A FieldDescriptor, whose attributes differ between versions of protobuf.
Field = Any


def is_repeated(field: Field) -> bool:
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)


def enum_names(field: Field) -> dict[int, str]:
    """JOB_STATE_RUNNING is "running". The unspecified value has no name."""
    prefix = re.sub(r"(?<=.)(?=[A-Z])", "_", field.enum_type.name).lower() + "_"
    values = field.enum_type.values
    return {v.number: v.name.lower().removeprefix(prefix) for v in values if v.number != 0}


def fill(message: Message, values: Mapping[str, object], path: str = "") -> None:
    """Sets the fields that are not None. Records and mappings become messages."""
    fields = message.DESCRIPTOR.fields_by_name
    for name, value in values.items():
        if name not in fields:
            near = difflib.get_close_matches(name, list(fields))
            hint = f"did you mean {' or '.join(near)}?" if near else f"it has {', '.join(fields)}"
            raise InvalidArgumentError(f"the daemon knows no {path}{name}: {hint}")
        if value is not None:
            _set(message, fields[name], value, path + name)


def _set(message: Message, field: Field, value: object, path: str) -> None:
    target = getattr(message, field.name)
    if not is_repeated(field):
        if field.message_type:
            target.SetInParent()
            _fill_from(target, value, path)
        else:
            setattr(message, field.name, _scalar(field, value, path))
    elif not isinstance(value, list | tuple | np.ndarray):
        raise InvalidArgumentError(f"{path} must be a list, not {value!r}")
    elif field.message_type:
        for item in value:
            _fill_from(target.add(), item, path)
    elif field.type == FieldDescriptor.TYPE_DOUBLE and getattr(value, "dtype", "") == "float64":
        target.extend(np.ravel(value).tolist())
    else:
        target.extend(_scalar(field, item, path) for item in value)


def _fill_from(message: Message, value: object, path: str) -> None:
    names = [field.name for field in message.DESCRIPTOR.fields]
    if message.DESCRIPTOR.name == "Duration":
        if not isinstance(value, int | float | np.number) or not 0 <= value < 1e9:
            raise InvalidArgumentError(f"{path} must be a number of seconds, not {value!r}")
        message.FromNanoseconds(round(float(value) * 1e9))
    elif message.DESCRIPTOR.name == "Timestamp" and isinstance(value, datetime):
        message.FromDatetime(value)
    elif isinstance(value, Mapping):
        fill(message, value, path + ".")
    elif dataclasses.is_dataclass(value):
        fill(message, vars(value), path + ".")
    elif isinstance(value, list | tuple | np.ndarray) and len(value) == len(names):
        fill(message, dict(zip(names, value, strict=True)), path + ".")
    else:
        raise InvalidArgumentError(f"{path} must give {', '.join(names)}, not {value!r}")


def as_vectors(value: Any) -> list[list[float]]:
    """ASTRA's 12 numbers for one view or for each."""
    try:
        table = np.array(value, float, ndmin=2)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape[1:] != (12,) or not np.isfinite(table).all():
        raise InvalidArgumentError("vectors must be 12 finite numbers for each view")
    return [[float(number) for number in view] for view in table]


def _scalar(field: Field, value: object, path: str) -> object:
    """Stricter than protobuf, some versions of which take True for 1 or cut off a fraction."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    number = value if isinstance(value, int | float) and not isinstance(value, bool) else None
    if field.enum_type:
        names = enum_names(field)
        for code, name in names.items():
            if isinstance(value, str) and value == name:
                return code
        wanted = "one of " + ", ".join(names.values())
    elif field.type == FieldDescriptor.TYPE_BYTES:
        if isinstance(value, bytes):
            return value
        wanted = "bytes"
    elif field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        if isinstance(value, str):
            return value
        if field.name == "vectors":
            return json.dumps(as_vectors(value))
        wanted = "a string"
    elif field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        if isinstance(value, bool):
            return value
        wanted = "True or False"
    elif limits := _INTEGERS.get(field.cpp_type):
        if number is not None and limits.min <= number <= limits.max and number == int(number):
            return int(number)
        whole = isinstance(number, int)
        wanted = f"from {limits.min} to {limits.max}" if whole else "a whole number"
    elif number is not None:
        return number
    else:
        wanted = "a number"
    raise InvalidArgumentError(f"{path} must be {wanted}, not {value!r}")


_INTEGERS: dict[int, Any] = {
    FieldDescriptor.CPPTYPE_INT32: np.iinfo(np.int32),
    FieldDescriptor.CPPTYPE_INT64: np.iinfo(np.int64),
    FieldDescriptor.CPPTYPE_UINT32: np.iinfo(np.uint32),
    FieldDescriptor.CPPTYPE_UINT64: np.iinfo(np.uint64),
}


@functools.cache
def record_fields(record: type) -> dict[str, tuple[Any, bool]]:
    """The type of each field of a dataclass or a named tuple, and whether it may be None."""
    fields = {}
    for name, hint in typing.get_type_hints(record).items():
        optional = typing.get_origin(hint) in (types.UnionType, typing.Union)
        fields[name] = (typing.get_args(hint)[0] if optional else hint, optional)
    return fields


def read(record: type[T], message: Message) -> T:
    """Fields that only a newer daemon has are left out; those that an older one lacks are None."""
    if own := getattr(record, "_read", None):
        return typing.cast(T, own(message))
    kind: type = record
    fields = message.DESCRIPTOR.fields_by_name
    values = {
        name: _get(message, fields[name], hint, optional) if name in fields else None
        for name, (hint, optional) in record_fields(kind).items()
    }
    return record(**values)


def read_dict(message: Message) -> dict[str, Any]:
    """Every field that the daemon has. One that is absent is None."""
    return {field.name: _get(message, field, Any, True) for field in message.DESCRIPTOR.fields}


def _get(message: Message, field: Field, hint: Any, optional: bool) -> object:
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        return dict(sorted(value.items()))
    if is_repeated(field):
        element = (*typing.get_args(hint), Any)[0]
        return tuple(_element(field, item, element) for item in value)
    has_presence = field.message_type or field.containing_oneof
    if optional and has_presence and not message.HasField(field.name):
        return None
    return _element(field, value, hint)


def _element(field: Field, value: Any, hint: Any) -> object:
    if field.enum_type:
        return enum_names(field).get(value)
    if not field.message_type:
        return value
    if field.message_type.name == "Timestamp":
        return value.ToDatetime().replace(tzinfo=UTC)
    if hint is Any or typing.get_origin(hint) is dict:
        return read_dict(value)
    return read(hint, value)
