"""draft/tokenizer.h through ctypes, so that a test can make many calls in one process."""

import ctypes
import json
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from functools import cache
from pathlib import Path

FRAMED, LITERAL = 1, 2
KEEP_SPECIAL, CONTINUATION = 1, 2


class RefusalError(Exception):
    pass


def struct(**members):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(members.items())})


def sized(kind, *members):
    return kind(ctypes.sizeof(kind), *members)


Status = POINTER(struct(size=c_size_t, message=c_char_p, release=c_void_p, code=c_int32))
WriteText = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)
WriteIds = CFUNCTYPE(None, c_void_p, POINTER(c_int32), POINTER(c_int32), c_size_t)
TextSink = struct(context=c_void_p, write=WriteText)
IdSink = struct(context=c_void_p, write=WriteIds)
Token = struct(bytes=c_void_p, count=c_size_t, is_special=c_int32, reserved=c_uint32)
Info = struct(
    size=c_size_t,
    stop_ids=POINTER(c_int32),
    stop_count=c_size_t,
    vocabulary_size=c_int32,
    bos_id=c_int32,
    has_chat_template=c_int32,
)
EncodeRequest = struct(
    size=c_size_t,
    text=c_char_p,
    text_bytes=c_size_t,
    pair=c_char_p,
    pair_bytes=c_size_t,
    max_tokens=c_size_t,
    flags=c_uint32,
)
ChatRequest = struct(
    size=c_size_t,
    messages=c_char_p,
    tools=c_char_p,
    extras=c_char_p,
    unix_time=ctypes.c_int64,
    add_generation_prompt=c_int32,
)
Table = struct(
    size=c_size_t,
    open=CFUNCTYPE(Status, c_void_p, c_char_p, c_void_p),
    close=CFUNCTYPE(None, c_void_p),
    describe=CFUNCTYPE(Status, c_void_p, c_void_p),
    token=CFUNCTYPE(Token, c_void_p, c_int32),
    encode=CFUNCTYPE(Status, c_void_p, c_void_p, IdSink),
    encode_chat=CFUNCTYPE(Status, c_void_p, c_void_p, IdSink, TextSink),
    start_decoding=CFUNCTYPE(Status, c_void_p, c_uint32, c_void_p),
    end_decoding=CFUNCTYPE(None, c_void_p),
    decode=CFUNCTYPE(Status, c_void_p, c_void_p, c_size_t, c_int32, TextSink),
)
Feature = struct(table=POINTER(Table), self=c_void_p, major=c_uint32, minor=c_uint32)
Host = struct(
    before=c_void_p * 5,
    acquire=CFUNCTYPE(Status, c_void_p, c_char_p, c_char_p, c_char_p, c_void_p),
)
INTERNAL = 12


def check(status):
    if status:
        code, message = status[0].code, status[0].message.decode(errors="replace")
        CFUNCTYPE(None, Status)(status[0].release)(status)
        assert code != INTERNAL, message
        raise RefusalError(message)


def text_sink(pieces):
    return TextSink(None, WriteText(lambda _, at, size: pieces.append(ctypes.string_at(at, size))))


def id_sink(found):
    return IdSink(None, WriteIds(lambda _, ids, types, n: found.extend((ids[:n], types[:n]))))


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def as_json(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


@cache
def reader():
    build = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[2] / "build"))
    library = ctypes.CDLL(build.resolve() / "lib/libgearshift.so")
    library.gs_host_create.restype = Status
    host, feature = POINTER(Host)(), Feature()
    check(library.gs_host_create(None, byref(host)))
    interface = b"gearshift.draft.tokenizers/1"
    check(host[0].acquire(host, b"tokenizer.reader", None, interface, byref(feature)))
    return feature


class Tokenizer:
    def __init__(self, path):
        feature = reader()
        self.table, self.handle, self.info = feature.table[0], c_void_p(), sized(Info)
        check(self.table.open(feature.self, str(path).encode(), byref(self.handle)))
        check(self.table.describe(self.handle, byref(self.info)))
        self.stop_ids = self.info.stop_ids[: self.info.stop_count]

    def __del__(self):
        if self.handle:
            self.table.close(self.handle)

    def token(self, number):
        token = self.table.token(self.handle, number)
        return ctypes.string_at(token.bytes, token.count), bool(token.is_special)

    def encode_typed(self, text, pair=None, flags=FRAMED, max_tokens=0):
        text, pair, found = as_bytes(text), as_bytes(pair), []
        request = sized(EncodeRequest, text, len(text), pair, len(pair or ""), max_tokens, flags)
        check(self.table.encode(self.handle, byref(request), id_sink(found)))
        return tuple(found)

    def encode(self, text, **options):
        return self.encode_typed(text, **options)[0]

    def chat(self, messages, tools=None, add_generation_prompt=True, now=0, **extras):
        """The ids and the text."""
        parts, found, pieces = map(as_json, (messages, tools, extras)), [], []
        request = sized(ChatRequest, *parts, now, add_generation_prompt)
        sinks = id_sink(found), text_sink(pieces)
        check(self.table.encode_chat(self.handle, byref(request), *sinks))
        return found[0], b"".join(pieces).decode()

    def stream(self, groups, flags=0):
        """A piece for each group of ids, and one for the end. Each must be UTF-8."""
        stream, pieces = c_void_p(), []
        sink = text_sink(pieces)
        check(self.table.start_decoding(self.handle, flags, byref(stream)))
        for ids in groups:
            check(self.table.decode(stream, (c_int32 * len(ids))(*ids), len(ids), False, sink))
        check(self.table.decode(stream, None, 0, True, sink))
        self.table.end_decoding(stream)
        return [piece.decode() for piece in pieces]

    def decode(self, ids, flags=0):
        return "".join(self.stream([ids], flags))
