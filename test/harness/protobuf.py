"""Reads the protobuf of OpenTelemetry's logs."""
import struct
from collections import defaultdict


def fields(data):
    """A protobuf message as lists of values by field number."""
    found = defaultdict(list)
    rest = iter(data)

    def varint(byte):
        return byte if byte < 0x80 else byte & 0x7f | varint(next(rest)) << 7

    for byte in rest:
        number, kind = divmod(varint(byte), 8)
        value = 8 if kind == 1 else varint(next(rest))
        found[number].append(value if kind == 0 else bytes([next(rest) for _ in range(value)]))
    return found


def pairs(encoded):
    decoded = [(pair[1][0].decode(), any_value(pair[2][0])) for pair in map(fields, encoded)]
    assert len(dict(decoded)) == len(decoded)
    return dict(decoded)


def any_value(data):
    readers = {1: bytes.decode, 2: bool, 3: lambda number: number - (number >> 63 << 64),
               4: lambda bits: struct.unpack("<d", bits)[0],
               5: lambda array: [any_value(item) for item in fields(array)[1]],
               6: lambda members: pairs(fields(members)[1])}
    return next((readers[kind](value) for kind, [value] in fields(data).items()), None)
