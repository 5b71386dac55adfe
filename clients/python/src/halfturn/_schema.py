"""The API as a daemon describes it through gRPC reflection.

The package holds no generated code. So it needs no protoc, is tied to no version of protobuf, and
can name every setting that the daemon has.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .errors import UnsupportedError

PACKAGE = "halfturn.v1"
REFLECTION_PATH = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"

# Classes that are made at run time have no static types.
Message = Any

_Field = descriptor_pb2.FieldDescriptorProto


class Method(NamedTuple):
    path: str
    request: type[Message]
    response: type[Message]


def _class_maker(pool: descriptor_pool.DescriptorPool) -> Callable[[Any], type[Message]]:
    factory: Any = message_factory
    if hasattr(factory, "GetMessageClass"):  # From protobuf 4.22.
        return factory.GetMessageClass  # type: ignore[no-any-return]
    return factory.MessageFactory(pool).GetPrototype  # type: ignore[no-any-return]


def _reflection_messages() -> list[type[Message]]:
    """As much of the reflection protocol as is used. Its nested messages are left as bytes."""
    file = descriptor_pb2.FileDescriptorProto(name="reflection.proto")
    layouts = {
        "Request": {"file_containing_symbol": 4, "list_services": 7},
        "Response": {"files": 4, "services": 6},
        "List": {"items": 1},
    }
    for name, fields in layouts.items():
        message = file.message_type.add(name=name)
        for field, number in fields.items():
            message.field.add(
                name=field, number=number, type=_Field.TYPE_BYTES, label=_Field.LABEL_REPEATED
            )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return [_class_maker(pool)(pool.FindMessageTypeByName(name)) for name in layouts]


_Request, _Response, _List = _reflection_messages()


def fetch_methods(exchange: Callable[[bytes], bytes]) -> dict[str, Method]:
    """The daemon's methods by name. `exchange` makes one call to `REFLECTION_PATH`."""

    def ask(answer: str, **question: list[bytes]) -> list[bytes]:
        response = _Response.FromString(exchange(_Request(**question).SerializeToString()))
        return list(_List.FromString(b"".join(getattr(response, answer))).items)

    names = [_List.FromString(item).items[0] for item in ask("services", list_services=[b"*"])]
    services = [name for name in names if name.startswith(f"{PACKAGE}.".encode())]
    if not services:
        raise UnsupportedError(f"it has no service of {PACKAGE}")

    files = {}
    for name in services:
        for data in ask("files", file_containing_symbol=[name]):
            file = descriptor_pb2.FileDescriptorProto.FromString(data)
            files[file.name] = file

    # A pool of its own cannot clash with stubs that the user has generated.
    pool = descriptor_pool.DescriptorPool()

    def add(name: str) -> None:
        if file := files.pop(name, None):
            for dependency in file.dependency:
                add(dependency)
            pool.AddSerializedFile(file.SerializeToString())

    for file_name in list(files):
        add(file_name)

    make = _class_maker(pool)
    return {
        method.name: Method(
            f"/{name.decode()}/{method.name}", make(method.input_type), make(method.output_type)
        )
        for name in services
        for method in pool.FindServiceByName(name.decode()).methods
    }
