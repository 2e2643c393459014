"""Checksummed files, replaced atomically. A cache that cannot be used only costs time."""

import contextlib
import os
import threading

from vkarray._core import settings

_DIGEST_BYTES = 16


def digest(data: bytes) -> bytes:
    import hashlib

    return hashlib.blake2b(data, digest_size=_DIGEST_BYTES).digest()


def load(name: str) -> bytes | None:
    try:
        stored = (settings.cache_dir() / name).read_bytes()
    except OSError:
        return None
    data = stored[_DIGEST_BYTES:]
    return data if stored[:_DIGEST_BYTES] == digest(name.encode() + data) else None


def store(name: str, data: bytes) -> None:
    folder = settings.cache_dir()
    partial = folder / f"{name}.{os.getpid()}-{threading.get_ident()}.partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(digest(name.encode() + data) + data)
        partial.replace(folder / name)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


def entries() -> list[os.DirEntry[str]]:
    """The cache's own files; the folder may hold others."""
    try:
        with os.scandir(settings.cache_dir()) as listing:
            return [entry for entry in listing if entry.name.startswith("vkarray-")]
    except OSError:
        return []
