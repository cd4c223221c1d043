"""Writes what torch.save would, without torch: a ZIP archive with a pickle and raw storages."""

import struct
import zipfile
from dataclasses import dataclass

import numpy as np

STORAGE_CLASSES = {
    "uint8": "ByteStorage",
    "int8": "CharStorage",
    "int16": "ShortStorage",
    "int32": "IntStorage",
    "int64": "LongStorage",
    "float16": "HalfStorage",
    "float32": "FloatStorage",
    "float64": "DoubleStorage",
}
UNTYPED = ("uint16", "uint32", "uint64")


@dataclass
class View:
    """A tensor over a flat storage. Nothing checks that it fits."""

    storage: np.ndarray
    shape: tuple
    strides: tuple
    offset: int = 0
    storage_class: str = ""
    claimed_size: int = 0


class Opcodes(bytes):
    """Goes into the pickle as it is."""


def name(module, member):
    return Opcodes(f"c{module}\n{member}\n".encode())


def encode(value, storages):
    def each(items):
        return b"".join(encode(item, storages) for item in items)

    match value:
        case Opcodes():
            return value
        case None:
            return b"N"
        case bool():
            return b"\x88" if value else b"\x89"
        case int() if abs(value) < 2**31:
            return b"J" + struct.pack("<i", value)
        case int():
            return b"\x8a\x08" + struct.pack("<q", value)
        case float():
            return b"G" + struct.pack(">d", value)
        case str():
            return b"X" + struct.pack("<I", len(value.encode())) + value.encode()
        case tuple():
            return b"(" + each(value) + b"t"
        case list():
            return b"](" + each(value) + b"e"
        case dict():
            return b"}(" + b"".join(map(each, value.items())) + b"u"
        case np.ndarray():
            strides = tuple(int(np.prod(value.shape[i + 1 :])) for i in range(value.ndim))
            return encode(View(value.ravel(), value.shape, strides), storages)
    storages.append(value.storage.tobytes())
    dtype = value.storage.dtype.name
    hooks = Opcodes(name("collections", "OrderedDict") + b")R")
    if dtype in UNTYPED and not value.storage_class:
        kind, size = name("torch.storage", "UntypedStorage"), value.storage.nbytes
        rebuild, last = "_rebuild_tensor_v3", (hooks, name("torch", dtype))
    else:
        kind, size = (
            name("torch", value.storage_class or STORAGE_CLASSES[dtype]),
            value.storage.size,
        )
        rebuild, last = "_rebuild_tensor_v2", (hooks,)
    key = ("storage", kind, str(len(storages) - 1), "cuda:0", value.claimed_size or size)
    arguments = (
        Opcodes(each([key]) + b"Q"),
        value.offset,
        value.shape,
        value.strides,
        False,
        *last,
    )
    return name("torch._utils", rebuild) + each([arguments]) + b"R"


def save(path, value, compression=zipfile.ZIP_STORED, byte_order="little"):
    storages = []
    pickled = b"\x80\x02" + encode(value, storages) + b"."
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("archive/data.pkl", pickled)
        archive.writestr("archive/byteorder", byte_order)
        for key, storage in enumerate(storages):
            archive.writestr(f"archive/data/{key}", storage)
    return path
