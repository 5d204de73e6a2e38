"""Loads the generated stubs into a descriptor pool of the SDK's own, so that they cannot clash with a user's."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from google.protobuf import duration_pb2, timestamp_pb2
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)

_POOL = DescriptorPool()
_POOL.AddSerializedFile(duration_pb2.DESCRIPTOR.serialized_pb)
_POOL.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)


@dataclass(frozen=True)
class Method(Generic[Request, Response]):
    path: str
    request: type[Request]
    response: type[Response]


def load(module: dict[str, Any], descriptor: bytes) -> None:
    """Defines a contract's messages and enums in its module."""
    file = module["DESCRIPTOR"] = _POOL.AddSerializedFile(descriptor)
    for name, message in file.message_types_by_name.items():
        module[name] = GetMessageClass(message)
    for name, enum in file.enum_types_by_name.items():
        module[name] = EnumTypeWrapper(enum)
        module.update({value.name: value.number for value in enum.values})
