"""The container of saved models, described in docs/model-files.md."""

import hashlib
import json
import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.conformance import require

MAGIC = b"\x89GROVES\n"
VERSION = 2

# Magic, version, header length, payload length.
_PREFIX = struct.Struct("<8sIQQ")
_DIGEST_BYTES = hashlib.sha256().digest_size
_ARRAY_TYPES = ("<f8", "<i8", "<u4", "|u1", "|b1")


class ModelFileError(ValueError):
    """A saved model is damaged, cut short, from a newer release, or not a model at all."""


def pack(header: dict[str, Any], payload: bytes) -> bytes:
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    body = _PREFIX.pack(MAGIC, VERSION, len(text), len(payload)) + text + payload
    return body + hashlib.sha256(body).digest()


def unpack(data: bytes, source: str) -> tuple[dict[str, Any], bytes]:
    """The header and payload. `source` names the data in errors."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ModelFileError(f"{source} is not a groves model file.")
    if len(data) < _PREFIX.size:
        raise ModelFileError(f"{source} is truncated: it has only {len(data)} bytes.")
    _, version, header_bytes, payload_bytes = _PREFIX.unpack_from(data)
    header_end = _PREFIX.size + header_bytes
    expected = header_end + payload_bytes + _DIGEST_BYTES
    if hashlib.sha256(memoryview(data)[:-_DIGEST_BYTES]).digest() != data[-_DIGEST_BYTES:]:
        if len(data) < expected:
            raise ModelFileError(
                f"{source} is truncated or damaged: it has {len(data):,} of {expected:,} bytes."
            )
        raise ModelFileError(f"{source} is damaged: its checksum does not match.")
    if version > VERSION:
        raise ModelFileError(
            f"{source} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade groves."
        )
    return json.loads(data[_PREFIX.size : header_end]), data[header_end:-_DIGEST_BYTES]


def pack_arrays(arrays: dict[str, NDArray[Any]]) -> tuple[list[Any], bytes]:
    """Each array's name, type and shape, and their little-endian values one after another."""
    stored = {name: array.astype(array.dtype.newbyteorder("<")) for name, array in arrays.items()}
    layout = [[name, array.dtype.str, array.shape] for name, array in stored.items()]
    return layout, b"".join(array.tobytes() for array in stored.values())


def unpack_arrays(layout: list[Any], payload: bytes) -> dict[str, NDArray[Any]]:
    arrays, start = {}, 0
    for name, dtype, shape in layout:
        # An empty array could claim any length along another axis.
        is_bounded = all(type(size) is int and 0 <= size <= len(payload) for size in shape)
        require(is_bounded and dtype in _ARRAY_TYPES, "layout of arrays")
        stored = np.frombuffer(payload, dtype, math.prod(shape), start).reshape(shape)
        arrays[name] = stored.astype(stored.dtype.newbyteorder("="))
        start += stored.nbytes
    return arrays
