"""Reach buckets and servers through fsspec, trying again after a failure that may pass."""

import errno
import io
import logging
import os
import ssl
import threading
from collections.abc import Callable, MutableMapping
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar
from urllib.parse import quote

from cachetools import TTLCache, cached
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_exponential, wait_random

from searchannot.errors import RemoteError, SettingsError
from searchannot.extras import from_extra

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")
#: For each scheme, its client's module and class, the extra that installs it, and where it takes credentials from.
_CLIENTS = {
    "s3": ("s3fs", "S3FileSystem", "s3", "AWS_PROFILE or AWS_ACCESS_KEY_ID, or FSSPEC_S3_ANON=true if it is public"),
    "gs": ("gcsfs.core", "GCSFileSystem", "gs", "GOOGLE_APPLICATION_CREDENTIALS"),
    "hf": ("huggingface_hub", "HfFileSystem", "", "HF_TOKEN"),
    "https": ("fsspec.implementations.http", "HTTPFileSystem", "", "a password in ~/.netrc, or sign the address"),
}
_CLIENTS |= {"gcs": _CLIENTS["gs"], "http": _CLIENTS["https"]}
_RETRY_VARIABLE, _RETRY_SECONDS, _SILENT_SECONDS = "SEARCHANNOT_RETRY_SECONDS", 300, 60
_BLOCK, _MOST_BLOCKS, _MOST_SKIPPED = 1 << 17, 64, 8
#: By address, a file's size, or None for a folder. A listing fills it, which spares a request for each file.
_sizes: MutableMapping[str, int | None] = TTLCache(1 << 17, 3600)
_sizes_lock = threading.Lock()


class _PassingError(RemoteError):
    """A failure that another try may not meet."""


def begin(address: str, *, has_credentials: bool) -> None:
    """Check an address that a user has just given, and forget what earlier commands saw."""
    if not (scheme := _scheme_of(address)).startswith("http") and has_credentials:
        raise SettingsError(f"Give {address} with no user-info or query. For credentials, set {_CLIENTS[scheme][3]}.")
    with _sizes_lock:
        _sizes.clear()
    if scheme == "hf":  # Its client cannot do without its own cache.
        _client(scheme).invalidate_cache()


def _scheme_of(address: str) -> str:
    if (scheme := address.partition(":")[0]) not in _CLIENTS:
        raise SettingsError(f"Cannot use {address}: an address begins with s3://, gs://, hf:// or https://.")
    return scheme


@cached({}, lock=threading.Lock())
def _client(scheme: str) -> Any:
    module, name, extra, _ = _CLIENTS[scheme]
    with from_extra(extra, f"{scheme}://") if extra else nullcontext():
        client = getattr(import_module(module), name)
    if scheme.startswith("http"):
        from aiohttp import ClientTimeout

        # A signed address must be sent as it was given, or redirected to. By default, a request fails after 5 minutes.
        timeout = ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        as_stored = {"headers": {"Accept-Encoding": "identity"}, "auto_decompress": False}
        session = {"timeout": timeout, "trust_env": True, "requote_redirect_url": False, **as_stored}
        return client(encoded=True, client_kwargs=session)
    return client(listings_expiry_time=_SILENT_SECONDS) if scheme == "hf" else client(use_listings_cache=False)


@dataclass(frozen=True, repr=False)
class Target:
    """An address with its credentials.

    A missing or forbidden file raises OSError, as on a disk, and so is one bad input. Any other failure raises
    RemoteError, which ends the command: an outage must never be taken for damage, or for an empty folder.
    """

    address: str
    user: str
    query: str
    is_patient: bool

    @property
    def _scheme(self) -> str:
        return _scheme_of(self.address)

    @property
    def _is_web(self) -> bool:
        return self._scheme.startswith("http")

    @property
    def _url(self) -> str:
        if not self._is_web:
            return self.address
        user, rest = quote(self.user[:-1], "%:"), quote(self.address.partition("://")[2], "%/:@!$&'()*+,;=[]")
        return f"{self._scheme}://{user}{'@' * bool(user)}{rest}{'?' * bool(self.query)}{self.query}"

    def size(self) -> int | None:
        """Return the size of a file, or None for a folder."""
        with _sizes_lock:
            if (known := _sizes.get(self.address, -1)) != -1:
                return known
        return _noted(self.address, self.tried(lambda client: client.info(self._url)))

    def entries(self) -> list[tuple[str, bool]]:
        if self._is_web:
            raise OSError(errno.ENOTSUP, "a web server's folders are not listed")
        own, entries = self.address.partition("://")[2], []
        for info in self.tried(lambda client: client.ls(self._url, detail=True, refresh=True)):
            # Some tools mark a folder with an empty object of its own name.
            if (whole := info["name"].rstrip("/")) != own:
                name = whole.rpartition("/")[2]
                entries.append((name, _noted(f"{self.address}/{name}", info) is None))
        return entries

    def read(self) -> bytes:
        # Given no range, S3's client asks for the size first.
        span = {"start": 0} if self._scheme == "s3" and self.size() else {}
        return bytes(self.tried(lambda client: client.cat_file(self._url, **span)))

    def open(self) -> io.BufferedReader:
        file = self.tried(lambda client: client.open(self._url, "rb", cache_type="none"))
        return io.BufferedReader(_File(self, file))

    def download(self, file: Any) -> None:
        self.tried(lambda client: (file.seek(0), client.get_file(self._url, file)))

    def upload(self, file: Path) -> None:
        self.tried(lambda client: client.put_file(str(file), self._url))
        with _sizes_lock:
            _sizes.pop(self.address, None)

    def tried(self, request: Callable[[Any], _Result]) -> _Result:
        """Make a request of the scheme's client, with longer and longer waits between the tries."""

        def attempt() -> _Result:
            try:
                return request(_client(self._scheme))
            except SettingsError:
                raise
            except Exception as error:
                failure = self._explained(error)
            raise failure  # Out here it has no context, which a traceback would show.

        def warn(state: RetryCallState) -> None:
            failure = state.outcome and state.outcome.exception()
            _log.warning("%s Trying again in %.1f s.", failure, state.upcoming_sleep)

        try:
            return Retrying(
                retry=retry_if_exception_type(_PassingError),
                wait=wait_exponential(0.5, 30) + wait_random(0, 0.5),
                stop=stop_after_delay(_retry_seconds() if self.is_patient else min(_retry_seconds(), 2)),
                before_sleep=warn,
                reraise=True,
            )(attempt)
        except _PassingError as error:
            raise RemoteError(f"{error} Once it answers, run the same command to go on.") from None

    def _explained(self, error: BaseException) -> Exception:
        """Return the error to raise for a client's.

        A client's own words may quote a credential, so only the status and the error's type are passed on.
        """
        causes = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        status, root, advice = next(filter(None, map(_status_of, causes)), 0), causes[-1], _CLIENTS[self._scheme][3]
        if status in (401, 403) or isinstance(error, PermissionError) or str(error).startswith("Forbidden"):
            return PermissionError(errno.EACCES, f"Access is denied (for credentials, set {advice})", self.address)
        if status in (404, 410) or (not status and isinstance(root, FileNotFoundError)):
            return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.address)
        if any("Credential" in type(cause).__name__ for cause in causes):
            return RemoteError(f"Found no credentials for {self.address}. Set {advice}.")
        if status:
            reason, may_pass = f"the server answered {status}", status in (408, 429) or status >= 500
        else:
            lasting = ValueError, TypeError, NotImplementedError, ssl.SSLCertVerificationError
            reason, may_pass = type(root).__name__, not any(isinstance(cause, lasting) for cause in causes)
        if getattr(error, "errno", None) == errno.EBUSY and not status:
            reason, may_pass = "it was replaced while it was being read", False
        return (_PassingError if may_pass else RemoteError)(f"Cannot reach {self.address}: {reason}.")


def _status_of(error: BaseException) -> int | None:
    """Return the HTTP status in an error of botocore, httpx, aiohttp or gcsfs."""
    if isinstance(response := getattr(error, "response", None), dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    elif type(error).__name__ == "HttpError":  # aiohttp has a `code` too, which is 400 for a cut connection.
        status = getattr(error, "code", None)
    else:
        status = getattr(response, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) and status >= 400 else None


def _noted(address: str, info: dict[str, Any]) -> int | None:
    with _sizes_lock:
        _sizes[address] = size = None if info["type"] == "directory" else int(info["size"] or 0)
    return size


def _retry_seconds() -> int:
    if not (text := os.environ.get(_RETRY_VARIABLE, str(_RETRY_SECONDS))).isdecimal():
        raise SettingsError(f"{_RETRY_VARIABLE} must be a whole number of seconds, not {text!r}.")
    return int(text)


class _File(io.RawIOBase):
    """A remote file, fetched in ranges that grow while it is read in order.

    What has been fetched waits in a scratch file, so that a shard's two passes cost one download, and no memory.
    """

    def __init__(self, target: Target, file: Any) -> None:
        self._target, self._file, self._scratch = target, file, TemporaryFile()  # noqa: SIM115
        self._held, self._position, self._began, self._next, self._size = set[int](), 0, 0, 0, file.size or 0
        if target._is_web and not self._has_ranges():
            target.download(self._scratch)
            self._size = self._scratch.tell()
            self._held.update(range(self._size // _BLOCK + 1))

    def _has_ranges(self) -> bool:
        """Tell whether a web server can send a part of the file. Its client raises ValueError if not."""

        def probe(client: object) -> bool:
            try:
                self._file.seek(max(self._size - 1, 1))
                return len(self._file.read(1)) == 1
            except ValueError:
                return False

        return self._size > _BLOCK and self._target.tried(probe)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (stop := min(self._position + len(buffer), self._size)) <= self._position:
            return 0
        for block in range(self._position // _BLOCK, (stop - 1) // _BLOCK + 1):
            if block not in self._held:
                self._fetch_from(block)
        self._scratch.seek(self._position)
        self._position += (count := self._scratch.readinto(memoryview(buffer).cast("B")[: stop - self._position]))
        return count

    def _fetch_from(self, first: int) -> None:
        # A reader of headers skips each picture, so it counts as in order if it lands a little further on.
        self._began = self._began if 0 <= first - self._next <= _MOST_SKIPPED else first
        # Reading ahead by a third of the way that it has come bounds what a short read wastes.
        blocks = range(first, first + min(1 + (first - self._began) // 3, _MOST_BLOCKS))
        self._next = next((block for block in blocks if block in self._held), blocks.stop)
        start, stop = first * _BLOCK, min(self._next * _BLOCK, self._size)

        def request(client: object) -> bytes:
            self._file.seek(start)
            if len(content := self._file.read(stop - start)) != stop - start:
                raise EOFError
            return bytes(content)

        content = self._target.tried(request)
        try:
            self._scratch.seek(start)
            self._scratch.write(content)
            self._scratch.flush()
        except OSError as error:  # A reader would take this for damage to the file.
            raise RemoteError(f"Cannot use a scratch file ({error}). Set TMPDIR to a folder with room.") from error
        self._held.update(range(first, self._next))

    def close(self) -> None:
        self._scratch.close()
        self._file.close()
        super().close()
