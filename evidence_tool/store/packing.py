"""Compression of what the ledger holds in bulk. With zlib, this took a sixth of a large `generate`."""

import threading
from collections.abc import Callable

import zstandard

PackingError = zstandard.ZstdError


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()  # making one takes longer than using it


_of_thread = _OfThread()


def packer(level: int = 1) -> Callable[[bytes | bytearray], bytes]:
    """One serves many values, in one thread. A level below 0 is quicker, and packs less tightly."""
    return zstandard.ZstdCompressor(level=level, write_checksum=True).compress


def unpack(packed: bytes) -> bytes:
    # As a stream, so that a damaged header cannot ask for all the memory there is.
    stream = _of_thread.decompressor.decompressobj()
    body = stream.decompress(packed)
    if not stream.eof:
        raise PackingError("it is cut short")
    return body
