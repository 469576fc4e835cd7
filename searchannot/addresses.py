"""Name the files that are in a bucket or on a server, as a Path names those on a disk.

An address never holds a credential, so nothing that is made from one can store or print it.
"""

import io
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from stat import S_IFDIR, S_IFREG
from typing import TYPE_CHECKING, Any, Self

from searchannot.errors import USER_INFO, SettingsError

if TYPE_CHECKING:  # Readers are written for a Path. Its internals differ in each Python, so it is no real base.
    from searchannot.remote import Target

    _Path = Path
else:
    _Path = object

MOST_IN_RANGE = 1_000_000
# `Path` and `normpath` leave one slash after the scheme.
_SCHEME = re.compile(r"(s3|gc?s|hf|https?):[/\\]+|([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_NAMED = re.compile(rf"({USER_INFO})?([^?]*)(?:\?(.*))?", re.DOTALL)
#: The user-info that was given for each server, and the query that was given for each file.
_credentials: dict[str, str] = {}


@dataclass(frozen=True, repr=False)
class Address(_Path):
    """The part of `pathlib.Path` that reading needs, for an address such as s3://bucket/crawl/00000.tar."""

    #: The bucket, server or repository. No path leads out of it.
    origin: str
    inside: PurePosixPath
    #: Whether a failed request is tried again for long.
    is_patient: bool = field(default=True, compare=False)

    @classmethod
    def parse(cls, scheme: str, rest: str) -> Self:
        parts = rest.split("/")
        depth = 1 if scheme != "hf" else 3 if parts[0] in ("datasets", "spaces", "buckets") else 2
        return cls(f"{scheme}://{'/'.join(parts[:depth])}", PurePosixPath("/")).joinpath(*parts[depth:])

    def __str__(self) -> str:
        return f"{self.origin}{self.inside}" if self.inside.name else self.origin

    __fspath__ = as_posix = __str__

    def __repr__(self) -> str:
        return f"Address({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the address with the credentials that came with it, which a worker needs."""
        needed = {key: _credentials[key] for key in (f"{self.origin}@", f"{self}?") if key in _credentials}
        return _arrived, (self.origin, self.inside, needed)

    def joinpath(self, *names: str | os.PathLike[str]) -> Self:
        whole = posixpath.normpath("/".join(map(str, (self.inside, *names))))
        return replace(self, inside=PurePosixPath("/", whole.lstrip("/")))

    def __truediv__(self, name: str | os.PathLike[str]) -> Self:
        return self.joinpath(name)

    @property
    def name(self) -> str:
        return self.inside.name or self.origin.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return self.inside.suffix

    @property
    def stem(self) -> str:
        return self.name.removesuffix(self.suffix)

    @property
    def parent(self) -> Self:
        return replace(self, inside=self.inside.parent)

    @property
    def parents(self) -> list[Self]:
        return [replace(self, inside=above) for above in self.inside.parents]

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def with_suffix(self, suffix: str) -> Self:
        return self.with_name(self.stem + suffix)

    def relative_to(self, other: "Address") -> PurePosixPath:  # type: ignore[override]
        return self.inside.relative_to(other.inside)

    def resolve(self, strict: bool = False) -> Self:
        return self

    absolute = resolve

    @property
    def _target(self) -> "Target":
        from searchannot.remote import Target  # Only a command that is given an address pays for this.

        user, query = (_credentials.get(key, "") for key in (f"{self.origin}@", f"{self}?"))
        return Target(str(self), user, query, self.is_patient)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        size = self._target.size()
        return os.stat_result((S_IFDIR if size is None else S_IFREG, 0, 0, 1, 0, 0, size or 0, 0, 0, 0))

    def _mode(self) -> int:
        """Return the file's mode, or 0 if there is no such file.

        A bucket that may not be listed answers "denied" for a file that it lacks. An outage is raised.
        """
        try:
            return self.stat().st_mode
        except (FileNotFoundError, PermissionError):
            return 0

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._mode())

    def is_file(self) -> bool:
        return self._mode() == S_IFREG

    def is_dir(self) -> bool:
        return self._mode() == S_IFDIR

    def entries(self) -> list[tuple[str, bool]]:
        """Return the names in this folder, each with whether it is a folder's."""
        return self._target.entries()

    def open(self, mode: str = "r", **text: Any) -> Any:  # type: ignore[override]
        """Open the file for reading, as bytes or as text."""
        if mode not in ("r", "rb"):
            raise io.UnsupportedOperation(f"{self} can be opened only for reading.")
        file = self._target.open()
        return file if mode == "rb" else io.TextIOWrapper(file, **text)

    def read_bytes(self) -> bytes:
        return self._target.read()

    def upload(self, file: Path) -> None:
        """Put a local file at this address, where it appears whole or not at all."""
        self._target.upload(file)


def _arrived(origin: str, inside: PurePosixPath, credentials: dict[str, str]) -> Address:
    _credentials.update(credentials)
    return Address(origin, inside)


def is_address(path: str | os.PathLike[str]) -> bool:
    return bool(_SCHEME.match(os.fspath(path)))


def path_of(text: str) -> Path:
    """Return the Path or the Address that was written down as this text."""
    return Address.parse(*split) if (split := _split(text)) else Path(text)


def named(given: str | os.PathLike[str]) -> Path:
    """Return the Path or the Address that a user has given. Its credentials stay in this process's memory."""
    if isinstance(given, Address):
        return given
    if not (split := _split_given(os.fspath(given))):
        return Path(given)
    from searchannot.remote import begin

    user, rest, query = _NAMED.fullmatch(split[1]).groups("")  # type: ignore[union-attr]
    address = Address.parse(split[0], rest)
    begin(str(address), has_credentials=bool(user or query))
    _credentials.update({key: value for key, value in ((f"{address.origin}@", user), (f"{address}?", query)) if value})
    return address


def expanded(given: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield what `named` gives for a path, or for each address of a range such as s3://crawl/{000..127}.tar."""
    if isinstance(given, Address) or not (split := _split_given(os.fspath(given))) or "{" not in split[1]:
        yield named(given)
        return
    from braceexpand import braceexpand

    user, rest, query = _NAMED.fullmatch(split[1]).groups("")  # type: ignore[union-attr]
    ranges = (abs(int(last) - int(first)) for first, last in re.findall(r"\{(-?\d{1,99})\.\.(-?\d{1,99})", rest))
    try:
        is_long = max(ranges, default=0) >= MOST_IN_RANGE
        names = [] if is_long else list(islice(braceexpand(rest, escape=False), MOST_IN_RANGE + 1))
    except ValueError:
        raise SettingsError(f"The braces in {split[0]}://{rest} are not a range, such as {{000..127}}.") from None
    if not 0 < len(names) <= MOST_IN_RANGE:
        raise SettingsError(f"{split[0]}://{rest} names over {MOST_IN_RANGE:,} files. Give a shorter range.")
    yield from (named(f"{split[0]}://{user}{name}?{query}") for name in names)


def on_disk(given: str | os.PathLike[str], what: str) -> Path:
    """Return the path of something that cannot be at an address."""
    if is_address(given):
        raise SettingsError(f"{what} must be on a disk, not at {os.fspath(given)}.")
    return Path(given)


def _split_given(text: str) -> tuple[str, str] | None:
    # An unset $BUCKET leaves s3://, which is all of an account's buckets, or s3:///crawl, which may be a stranger's.
    if (match := _SCHEME.match(text)) and match[1] and (match.end() == len(text) or match[0].endswith("///")):
        raise SettingsError(f"{text} names no bucket or server.")
    return _split(text)


def _split(text: str) -> tuple[str, str] | None:
    if not (match := _SCHEME.match(text)):
        return None
    return (match[1] or match[2]).lower(), text[match.end() :].replace(os.sep, "/")
