"""Lets a compile reuse the tunings and the programs of earlier ones."""

import time
from contextlib import suppress
from dataclasses import replace

from gpucache.cache.key import digest_of
from gpucache.cache.sqlite.store import TUNINGS, Store
from gpucache.cache.tiers import Tiers
from gpucache_schema import CompiledModel, DecodeError, Payload, Program, encode
from gpucache_schema.payload import digest

FLUSH_SECONDS = 5.0


class CacheMemo:
    """A Memo. Tunings have a table, written every few seconds so that an interrupted search resumes.

    Programs are not stored twice: a program's key leads to an entry that holds it, and goes when the last such does.
    """

    def __init__(self, tiers: Tiers, *, trust_programs: bool = True) -> None:
        self._tiers = tiers
        self._trust_programs = trust_programs
        self._programs: dict[str, Program] = {}
        self._tunings: dict[str, str] = {}
        self._unwritten: dict[str, str] = {}
        self._flushed = time.monotonic()

    def tuning(self, key: str) -> str | None:
        return self._tunings[key] if key in self._tunings else self._tiers.value(TUNINGS, key)

    def keep_tuning(self, key: str, value: str) -> None:
        self._tunings[key] = self._unwritten[key] = value
        if time.monotonic() - self._flushed > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._unwritten:
            self._tiers.write(lambda writer: writer.set(TUNINGS, self._unwritten))
        self._unwritten, self._flushed = {}, time.monotonic()

    def program(self, key: str) -> Program | None:
        if self._trust_programs and key not in self._programs:
            for store in self._tiers.local:
                if program := self._tiers.ask(store, _stored_program, store, key):
                    self._programs[key] = program
                    break
        return self._programs.get(key)

    def keep_program(self, key: str, program: Program) -> None:
        self._programs[key] = program

    def programs_in(self, model: CompiledModel) -> dict[str, str]:
        """The rows by which a later compile finds this model's programs."""
        return {key: _link(key, program) for key, program in self._programs.items() if program in model.programs}


def _link(key: str, program: Program) -> str:
    """Covers the key too, so that a damaged row leads to no program rather than to a wrong one."""
    return digest_of(key, digest(encode(program)).hex())


def _stored_program(store: Store, key: str) -> Program | None:
    for entry_id, link in store.query("SELECT entry, digest FROM programs WHERE key = ? LIMIT 4", key):
        for entry in store.select("id = ?", entry_id):
            with suppress(DecodeError):
                for stored in entry.decode(store.parts(entry)).programs:
                    binary = stored.binary and Payload.of(stored.binary.read())
                    program = replace(stored, binary=binary)
                    if _link(key, program) == link:
                        return program
    return None
