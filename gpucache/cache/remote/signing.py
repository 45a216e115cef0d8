"""Ed25519 signatures. Entries are native code, so one from elsewhere runs only if a trusted key vouches for it.

A seal is a public key and its signature, in hex, with a space between.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gpucache.cache.dependencies import require_extra
from gpucache.cache.entry import Entry
from gpucache.cache.settings import Settings, StrPath, full_path
from gpucache.errors import CacheError

MAX_KEY_FILE = 1 << 20
_PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")
_SIGNED_COLUMNS = ("id", "head", "inputs", "architecture", "tune", "label", "size", "seconds", "created")


def keygen(path: StrPath) -> str:
    """Write a new private key to `path` and its public key to `path`.pub, and return the public key."""
    private = _ed25519().Ed25519PrivateKey.generate()
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    public = str(private.public_key().public_bytes_raw().hex())
    files = {
        full_path(path): (private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), 0o600),
        full_path(f"{path}.pub"): (f"{public}\n".encode(), 0o644),
    }
    if taken := [file for file in files if file.exists()]:
        raise CacheError(f"{taken[0]} exists, and a key is never overwritten; choose another name")
    for file, (content, mode) in files.items():
        try:
            with open(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "wb") as stream:
                stream.write(content)
        except OSError as error:
            raise CacheError(f"cannot write {file}: {error.strerror}") from error
    return public


class Signer:
    """With the private key in `path`, else in GPUCACHE_SIGNING_KEY. Without either, its seals are empty."""

    def __init__(self, path: StrPath | None) -> None:
        path = path or os.environ.get("GPUCACHE_SIGNING_KEY")
        self._key = _private_key(full_path(path)) if path else None

    def __bool__(self) -> bool:
        return self._key is not None

    def entry(self, entry: Entry) -> Entry:
        return replace(entry, pinned=False, seal=self._seal(_entry_statement(entry)))

    def name(self, name: str, model: str) -> str:
        return self._seal(_name_statement(name, model))

    def _seal(self, statement: bytes) -> str:
        key = self._key
        return f"{key.public_key().public_bytes_raw().hex()} {key.sign(statement).hex()}" if key else ""


class Trust:
    """Each method raises CacheError unless a trusted key signed the thing, or the user opted out."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def entry(self, entry: Entry) -> None:
        self._check(f"the entry {entry.id}", entry.seal, _entry_statement(entry))

    def name(self, name: str, model: str, seal: object) -> None:
        self._check(f"the name {name!r}", str(seal), _name_statement(name, model))

    @cached_property
    def _keys(self) -> set[str]:
        return {key.lower() for given in self._settings.trusted_keys for key in _public_keys(given)}

    def _check(self, what: str, seal: str, statement: bytes) -> None:
        if self._settings.allow_unsigned:
            return
        public, _, signature = seal.partition(" ")
        if not _PUBLIC_KEY.fullmatch(public):
            raise CacheError(f"{what} is not signed; sign it, or opt out with GPUCACHE_ALLOW_UNSIGNED=1")
        if public not in self._keys:
            raise CacheError(f"{what} is signed by {public}, which is not among GPUCACHE_TRUSTED_KEYS")
        key = _ed25519().Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
        from cryptography.exceptions import InvalidSignature

        try:
            key.verify(bytes.fromhex(signature), statement)
        except (InvalidSignature, ValueError):
            raise CacheError(f"{what} does not match its signature") from None


def _entry_statement(entry: Entry) -> bytes:
    """The id is a digest of the whole key, and the head holds the digest of every chunk."""
    row = entry.row()
    return json.dumps(["gpucache entry", *(row[column] for column in _SIGNED_COLUMNS)]).encode()


def _name_statement(name: str, model: str) -> bytes:
    return json.dumps(["gpucache name", name, model]).encode()


def _ed25519() -> Any:
    require_extra("cryptography")
    from cryptography.hazmat.primitives.asymmetric import ed25519

    return ed25519


def _private_key(path: Path) -> Any:
    kind = _ed25519().Ed25519PrivateKey
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    with suppress(TypeError, ValueError, UnsupportedAlgorithm):
        if isinstance(key := load_pem_private_key(_key_text(path).encode(), None), kind):
            return key
    raise CacheError(f"{path} is not an unencrypted Ed25519 private key in PEM; make one with `gpucache keygen`")


def _public_keys(given: str) -> Iterable[str]:
    """A key itself, or a file of keys, one a line, with # for comments."""
    if _PUBLIC_KEY.fullmatch(given.strip()):
        return [given.strip()]
    keys = re.sub(r"#.*", "", _key_text(full_path(given))).split()
    if not all(map(_PUBLIC_KEY.fullmatch, keys)):
        raise CacheError(f"{given} must hold public keys of 64 hex digits, like the .pub file of `gpucache keygen`")
    return keys


def _key_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_KEY_FILE + 1)
    except OSError as error:
        raise CacheError(f"cannot read the key file {path}: {error.strerror}") from error
    if len(content) > MAX_KEY_FILE:
        raise CacheError(f"{path} is too large to be a key file")
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
