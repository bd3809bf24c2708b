"""Deflate on several cores. The bytes depend on the data alone, not on how many cores there are."""

from __future__ import annotations

import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

_BLOCK = 2**19
_WINDOW = 2**15
_MOST_THREADS = 32  # more would outrun the one that reads and hashes


class Deflater(ThreadPoolExecutor):
    """Like zlib's compressor with no header, for one stream after another."""

    def __init__(self, level: int, cores: int) -> None:
        threads = min(cores, _MOST_THREADS)
        super().__init__(threads)
        self._level = level
        self._most_waiting = 2 * threads
        self._waiting: deque[Future[bytes]] = deque()
        self._unsent = bytearray()
        self._window = b""

    def compress(self, data: bytes) -> bytes:
        self._unsent += data
        finished = []
        while len(self._unsent) >= _BLOCK:
            block = bytes(self._unsent[:_BLOCK])
            del self._unsent[:_BLOCK]
            self._waiting.append(self.submit(self._deflate, block, self._window, zlib.Z_SYNC_FLUSH))
            self._window = block[-_WINDOW:]
            if len(self._waiting) > self._most_waiting:
                finished.append(self._waiting.popleft().result())
        return b"".join(finished)

    def flush(self) -> bytes:
        last = self._deflate(bytes(self._unsent), self._window, zlib.Z_FINISH)
        rest = b"".join([*(block.result() for block in self._waiting), last])
        self._waiting, self._unsent, self._window = deque(), bytearray(), b""
        return rest

    def _deflate(self, block: bytes, before: bytes, ending: int) -> bytes:
        compressor = zlib.compressobj(self._level, zlib.DEFLATED, -zlib.MAX_WBITS, zdict=before)
        return compressor.compress(block) + compressor.flush(ending)
