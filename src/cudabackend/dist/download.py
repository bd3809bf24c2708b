"""Fetches one file, and gives up soon: whatever goes wrong, the build can still compile."""

from __future__ import annotations

import ipaddress
import threading
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from .. import __version__
from ..messages import BuildError, size

PATIENCE = 10  # seconds without an answer
LEAST_RATE = 2**16  # bytes a second, on average
MAX_BYTES = 2**31


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _require_secure(url: str, may_be_local: bool) -> None:
    scheme = urlsplit(url).scheme
    if scheme != "https" and not (scheme == "http" and may_be_local and _is_loopback(url)):
        raise BuildError("only https is allowed, or http on this machine")


class _SecureRedirects(HTTPRedirectHandler):
    def redirect_request(self, request: Request, *answer: Any) -> Request | None:
        try:
            _require_secure(answer[-1], _is_loopback(request.full_url))
        except BuildError as error:
            raise BuildError(f"it redirects to {answer[-1]}, and {error}") from None
        return super().redirect_request(request, *answer)


class _Download(threading.Thread):
    """Watched from outside: a socket's time-out covers neither a name's lookup nor a trickle."""

    def __init__(self, url: str, target: Path) -> None:
        super().__init__(daemon=True)
        self._url, self._file = url, target.open("wb")
        self.received = 0
        self.problem = "the download failed"
        self.is_wanted = True

    def run(self) -> None:
        try:
            with self._file:
                self._fetch()
            self.problem = ""
        except HTTPError as error:
            self.problem = f"the server answers {error.code} {error.reason}"
        except URLError as error:
            self.problem = f"it cannot be reached ({error.reason})"
        except BuildError as error:
            self.problem = str(error)
        except (OSError, HTTPException, ValueError) as error:
            self.problem = f"the download failed ({error})"

    def _fetch(self) -> None:
        _require_secure(self._url, may_be_local=True)
        request = Request(self._url, headers={"User-Agent": f"cudabackend/{__version__}"})
        with build_opener(_SecureRedirects).open(request, timeout=PATIENCE) as answer:
            promised = answer.length or 0
            while self.is_wanted:
                if max(promised, self.received) > MAX_BYTES:
                    raise BuildError(f"it is larger than {size(MAX_BYTES)}")
                if not (chunk := answer.read1(2**20)):
                    break
                self.received += self._file.write(chunk)
        if self.received < promised:
            raise BuildError(f"it broke off after {size(self.received)} of {size(promised)}")


def download(url: str, target: Path) -> None:
    """Raises with the reason. Proxies and certificates are those that the variables name."""
    started, thread = time.monotonic(), _Download(url, target)
    thread.start()
    try:
        while thread.is_alive():
            # A little later than the socket, whose reason is the more exact.
            left = started + PATIENCE * 1.1 + thread.received / LEAST_RATE - time.monotonic()
            if left <= 0:
                raise BuildError(f"the server is too slow: {size(thread.received)} came in time")
            thread.join(left)
    finally:
        thread.is_wanted = False
    if thread.problem:
        raise BuildError(" ".join(thread.problem.split()))
