"""Hypothesis strategies for protobuf messages: a good one, with a few arbitrary changes."""

import math

from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st

WORDS = [
    "",
    "y",
    "x",
    "t",
    "id",
    "kind",
    "line",
    "line@1",
    "wave",
    "auto",
    "D",
    "MS",
    "ns",
    "0h",
    "US",
    "UTC",
]
WORDS += [
    "2026-01",
    "2026-01-02",
    "9999-12-31",
    "0001",
    "Europe/Zurich",
    "../..",
    "\0",
    "語" * 3000,
]
NUMBERS = [0, 1, -1, 0.5, 80, 99.999999, 1e-320, 1e-30, 1e30, 1e308, -1e308, math.inf, math.nan]


def _integers(low, high):
    return st.sampled_from([0, 1, 2, 3, 7, 1000, 10**6, low, high]) | st.integers(low, high)


SCALARS = {
    Field.TYPE_DOUBLE: st.sampled_from(NUMBERS) | st.floats(),
    Field.TYPE_INT64: _integers(-(2**63), 2**63 - 1),
    Field.TYPE_UINT32: _integers(0, 2**32 - 1),
    Field.TYPE_UINT64: _integers(0, 2**64 - 1),
    Field.TYPE_BOOL: st.booleans(),
    Field.TYPE_ENUM: st.integers(-1, 4),
    Field.TYPE_STRING: st.sampled_from(WORDS) | st.text(max_size=5),
    Field.TYPE_BYTES: st.sampled_from([0, 3, 8, 24]).flatmap(
        lambda n: st.binary(min_size=n, max_size=n)
    ),
}


@st.composite
def variations(draw, examples):
    """One of the example messages, with up to three fields changed anywhere within it."""
    original = draw(st.sampled_from(examples))
    message = type(original)()
    message.CopyFrom(original)
    for _ in range(draw(st.integers(0, 3))):
        _change(draw, message)
    return message


def _change(draw, message):
    # Parts that are set come up more often, so that most variations get past the door.
    parts = [field for field, _ in message.ListFields() if field.type == Field.TYPE_MESSAGE]
    if not (fields := [*message.DESCRIPTOR.fields, *parts * 3]):
        return
    field = draw(st.sampled_from(fields))
    value = getattr(message, field.name)
    if draw(st.integers(0, 9)) == 9:
        message.ClearField(field.name)
    elif field.type == Field.TYPE_MESSAGE:
        if field.is_repeated:
            index = draw(st.integers(0, len(value)))
            value = value[index] if index < len(value) else value.add()
        value.SetInParent()
        _change(draw, value)
    elif not field.is_repeated:
        setattr(message, field.name, draw(SCALARS[field.type]))
    elif value and draw(st.integers(0, 3)):
        value[draw(st.integers(0, len(value) - 1))] = draw(SCALARS[field.type])
    else:
        value.append(draw(SCALARS[field.type]))
