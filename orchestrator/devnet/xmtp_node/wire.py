"""The node's protobuf messages, and the little of MLS that it must read."""

import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc


class Invalid(Exception):
    """A request that the hosted node would refuse too."""


def _compile() -> Any:
    with tempfile.NamedTemporaryFile() as out:
        protoc.main(["protoc", f"-I{Path(__file__).parent}", f"-o{out.name}", "node.proto"])
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    return SimpleNamespace(**message_factory.GetMessages(files))


pb = _compile()


def _vector(data: bytes, at: int) -> tuple[bytes, int]:
    """The MLS vector at an offset, and the offset after it."""
    start = at + (1 << (data[at] >> 6)) if at < len(data) else at + 1
    length = int.from_bytes(data[at:start]) & ((1 << (8 * (start - at) - 2)) - 1)
    if not length or start + length > len(data):
        raise Invalid("not an MLS message")
    return data[start : start + length], start + length


def read_group_message(data: bytes) -> tuple[bytes, bool]:
    """Its group's id, and whether it is a commit."""
    group, end = _vector(data, 4)
    return group, data[end + 8 : end + 9] == b"\x03"


def read_installation(key_package: bytes) -> bytes:
    at = 4
    for _ in range(3):
        key, at = _vector(key_package, at)
    return key
