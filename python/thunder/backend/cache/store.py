"""A private folder of entries, bounded in size and shared by processes without a lock.

An entry's name is the hash of its key and its content, so a damaged or misplaced one is noticed.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

_FOLDER_VARIABLE = "THUNDER_CACHE_DIR"
_SIZE_VARIABLE = "THUNDER_CACHE_MEGABYTES"
_DEFAULT_MEGABYTES = 1024
_OFF = ("0", "off", "false")
_KEY = re.compile(r"[0-9a-f]{64}")
_PARTIAL = "partial-"
_ENTRY = re.compile(rf"[0-9a-f]{{64}}|{_PARTIAL}\w+")
# The share of the limit that a process writes before it measures the folder again.
_SLACK = 0.1


def digest(*parts: str | bytes) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


class Store:
    """No method raises for the state of the disk: what cannot be read or written is not cached."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder = folder
        self._most_bytes = most_bytes
        self._bytes_before_trim = 0

    def entries(self, key: str, most: int | None = None) -> Iterator[bytes]:
        """What was put under a key, which is a `digest`: all, or the `most` that were used last."""
        paths = []
        with contextlib.suppress(OSError):
            paths = sorted((self._folder / key).iterdir())
            if most:
                paths = sorted(paths, key=lambda path: -path.lstat().st_mtime_ns)[:most]
        for path in paths:
            if _KEY.fullmatch(path.name) and (content := self._read(key, path)) is not None:
                yield content

    def put(self, key: str, content: bytes) -> None:
        if len(content) > self._most_bytes * (1 - _SLACK):
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._bytes_before_trim -= len(content)
            if self._bytes_before_trim < 0:
                self._trim(int(self._most_bytes * (1 - _SLACK)) - len(content))
                self._bytes_before_trim = int(self._most_bytes * _SLACK)
            self._write(self._folder / key, digest(key, content), content)

    @staticmethod
    def _read(key: str, path: Path) -> bytes | None:
        with contextlib.suppress(OSError):
            # Opening a pipe would otherwise wait for a writer.
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or not _is_private(status):
                    return None
                content = file.read()
            if digest(key, content) != path.name:
                path.unlink()
                return None
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
        return None

    @staticmethod
    def _write(folder: Path, name: str, content: bytes) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=folder, prefix=_PARTIAL)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
            os.replace(partial, folder / name)
        finally:
            Path(partial).unlink(missing_ok=True)

    def _trim(self, kept_bytes: int) -> None:
        """Removes the entries that were used longest ago, and nothing that is not an entry."""
        found = []
        for path in self._folder.glob("*/*"):
            if _KEY.fullmatch(path.parent.name) and _ENTRY.fullmatch(path.name):
                with contextlib.suppress(OSError):
                    status = path.lstat()
                    found.append((status.st_mtime, status.st_size, path))
        for _, size, path in sorted(found, reverse=True):
            kept_bytes -= size
            if kept_bytes < 0:
                with contextlib.suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()


@functools.cache
def _store_in(base: str, megabytes: str) -> Store | None:
    if not megabytes.isascii() or not megabytes.isdigit():
        raise ValueError(f"{_SIZE_VARIABLE} must be a whole number; got {megabytes!r}")
    folder = Path(base) / "entries"
    with contextlib.suppress(OSError):
        if not _is_private(folder.stat()):
            warnings.warn(
                f"Thunder caches nothing in {folder}, because other users can write to it",
                stacklevel=1,
            )
            return None
    return Store(folder, int(megabytes) << 20)


def current_store() -> Store | None:
    """None if the user has turned the cache off."""
    base = os.environ.get(_FOLDER_VARIABLE, "")
    if base.lower() in _OFF:
        return None
    if not base:
        base = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "thunder")
    megabytes = os.environ.get(_SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    return _store_in(os.path.abspath(os.path.expanduser(base)), megabytes)
