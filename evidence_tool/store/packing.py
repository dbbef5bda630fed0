"""Compression of what the ledger holds in bulk. With zlib, this took a sixth of a large `generate`."""

from collections.abc import Callable

import zstandard

PackingError = zstandard.ZstdError


def packer() -> Callable[[bytes], bytes]:
    """One serves many values, in one thread."""
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress


def unpack(packed: bytes) -> bytes:
    # As a stream, so that a damaged header cannot ask for all the memory there is.
    stream = zstandard.ZstdDecompressor().decompressobj()
    body = stream.decompress(packed)
    if not stream.eof:
        raise PackingError("it is cut short")
    return body
