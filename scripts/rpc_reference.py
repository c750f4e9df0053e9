"""Usage: rpc_reference.py DESCRIPTORS OUTPUT. Writes the protos' comments as a Markdown page."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
    ServiceDescriptorProto,
)

PACKAGE = ".fitcast.v1."
HEADER = """\
# RPC reference

`make stubs` writes this page from the comments in [`protos/fitcast/v1`](../protos/fitcast/v1).
[Other languages](languages.md) shows how to make the calls.
"""

# Comments are filed under a path of field numbers and indexes into their file's descriptor.
Place = tuple[int, ...]
Comments = dict[Place, str]
MEMBERS = 2  # The field number of a service's methods, a message's fields and an enum's values.


def page(files: Iterable[FileDescriptorProto]) -> Iterator[str]:
    yield HEADER
    for file in sorted(files, key=lambda file: (not file.service, file.name)):
        comments = {
            tuple(place.path): re.sub(r"(?m)^ ", "", place.leading_comments).strip()
            for place in file.source_code_info.location
        }
        yield f"## {Path(file.name).name}\n"
        for index, service in enumerate(file.service):
            place = (file.SERVICE_FIELD_NUMBER, index)
            yield section(service.name, place, comments, "RPC | Request | Reply", methods(service))
        for index, message in enumerate(file.message_type):
            place = (file.MESSAGE_TYPE_FIELD_NUMBER, index)
            yield section(message.name, place, comments, "Field | Type", fields(message))
        for index, enum in enumerate(file.enum_type):
            place = (file.ENUM_TYPE_FIELD_NUMBER, index)
            yield section(enum.name, place, comments, "Value | Number", values(enum))


def section(name: str, place: Place, comments: Comments, heads: str, members: list[str]) -> str:
    lines = [f"### {name}", "", escaped(comments[place]), ""]
    if members:
        lines += [f"| {heads} | Meaning |", "| --- " * (heads.count("|") + 2) + "|"]
        for index, cells in enumerate(members):
            meaning = escaped(comments[*place, MEMBERS, index]).replace("\n", " ")
            lines.append(f"| {cells} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def methods(service: ServiceDescriptorProto) -> list[str]:
    return [
        f"`{method.name}` | {'stream ' * method.client_streaming}{link(method.input_type)}"
        f" | {'stream ' * method.server_streaming}{link(method.output_type)}"
        for method in service.method
    ]


def fields(message: DescriptorProto) -> list[str]:
    return [f"`{field.name}` | {declaration(field, message)}" for field in message.field]


def values(enum: EnumDescriptorProto) -> list[str]:
    return [f"`{value.name}` | {value.number}" for value in enum.value]


def declaration(field: FieldDescriptorProto, message: DescriptorProto) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return f"map of {' to '.join(map(type_of, entry.field))}"
    if field.proto3_optional:
        return f"optional {type_of(field)}"
    if field.HasField("oneof_index"):
        return f"{type_of(field)}, one of `{message.oneof_decl[field.oneof_index].name}`"
    return "repeated " * (field.label == field.LABEL_REPEATED) + type_of(field)


def type_of(field: FieldDescriptorProto) -> str:
    if field.type_name:
        return link(field.type_name)
    return FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def link(type_name: str) -> str:
    name = type_name.removeprefix(PACKAGE)
    return name.lstrip(".") if name == type_name else f"[{name}](#{name.lower()})"


def escaped(comment: str) -> str:
    """Keeps Markdown from reading a formula as emphasis or as the edge of a cell."""
    return re.sub(r"([*|])", r"\\\1", comment)


if __name__ == "__main__":
    descriptors, output = map(Path, sys.argv[1:])
    files = FileDescriptorSet.FromString(descriptors.read_bytes()).file
    output.write_text("\n".join(page(files)), encoding="utf-8")
