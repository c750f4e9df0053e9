"""Immutable numbered versions of models, and aliases that point at them."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, tuple_, update
from xxhash import xxh3_128_hexdigest

from fitcast.errors import Conflict, NotFound, StoreDamaged, quote
from fitcast_server.store import codec
from fitcast_server.store.database import Database
from fitcast_server.store.records import Fitted
from fitcast_server.store.references import Reference
from fitcast_server.store.schema import aliases, events, models, names, runs

_CACHE_BYTES = 2**30
_OBJECT_BYTES = 2**14
_ROLLBACKS = 100


@dataclass(frozen=True)
class Entry:
    """What the registry says of a version without loading it."""

    name: str
    version: int
    kind: str
    created: float
    run_id: str
    metrics: dict[str, float]
    fingerprint: str
    options: str
    aliases: list[str]


class Loaded(NamedTuple):
    name: str
    version: int
    model: Fitted
    size: int


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._resolved: LRUCache[str, tuple[Hashable, tuple[str, int]]] = LRUCache(2**16)
        self._loaded: LRUCache[tuple[str, int], Loaded] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda loaded: min(loaded.size + _OBJECT_BYTES, _CACHE_BYTES)
        )

    def load(self, text: str) -> Loaded:
        """The model that a reference stands for now; from memory, if nothing has changed."""
        revision = self._database.revision()
        with self._lock:
            resolved_at, key = self._resolved.get(text, (None, ("", 0)))
            if resolved_at == revision and (loaded := self._loaded.get(key)):
                return loaded
        reference = Reference.parse(text)
        with self._database.read() as connection:
            key = reference.name, _resolve(connection, reference)
            with self._lock:
                loaded = self._loaded.get(key)
            loaded = loaded or _read(connection, *key)
        with self._lock:
            self._resolved[text], self._loaded[key] = (revision, key), loaded
        return loaded

    def entry(self, name: str, version: int) -> Entry:
        for entry in self._entries(models.c.name == name, models.c.version == version, count=1):
            return entry
        raise _not_found(Reference(name, version))

    def page(self, name: str, after: Reference, count: int) -> list[Entry]:
        """Versions in order, of one name or (if it is empty) of all."""
        later = tuple_(models.c.name, models.c.version) > (after.name, after.version or 0)
        return self._entries(later, *([models.c.name == name] if name else []), count=count)

    def _entries(self, *conditions: ColumnElement[bool], count: int) -> list[Entry]:
        listed = models.c["name", "version", "kind", "created", "run_id", "metrics"]
        query = (
            select(*listed, runs.c.fingerprint, runs.c.options)
            .join(runs, runs.c.id == models.c.run_id)
            .where(*conditions)
            .order_by(models.c.name, models.c.version)
            .limit(count)
        )
        pointing = defaultdict(list)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
            theirs = select(aliases).where(aliases.c.name.in_({row.name for row in rows}))
            for alias in connection.execute(theirs.order_by(aliases.c.alias)):
                pointing[alias.name, alias.version].append(alias.alias)
        return [Entry(**row._asdict(), aliases=pointing[row.name, row.version]) for row in rows]

    def point_alias(self, target: Reference, alias: str) -> int:
        with self._database.write_registry() as connection:
            _lock_name(connection, target.name)
            version = _resolve(connection, target)
            trail = _remove_alias(connection, target.name, alias)
            if trail[-1:] != [version]:
                trail.append(version)
            return _add_alias(connection, target.name, alias, trail)

    def roll_back_alias(self, name: str, alias: str) -> int:
        """Point the alias at the last version that it left and that still exists."""
        with self._database.write_registry() as connection:
            _lock_name(connection, name)
            current = _resolve(connection, Reference(name, alias=alias))
            kept = set(connection.scalars(select(models.c.version).where(models.c.name == name)))
            trail = [
                version for version in _remove_alias(connection, name, alias) if version in kept
            ]
            while trail[-1:] == [current]:
                trail.pop()
            if not trail:
                raise Conflict(f"{name}@{alias} has no earlier version to go back to")
            return _add_alias(connection, name, alias, trail)

    def remove_alias(self, name: str, alias: str) -> None:
        with self._database.write_registry() as connection:
            _lock_name(connection, name)
            if not _remove_alias(connection, name, alias):
                raise _not_found(Reference(name, alias=alias))

    def delete(self, reference: Reference, *, force: bool) -> list[int]:
        """Delete a version or, given a bare name, all of them, with their loss histories."""
        name = reference.name
        doomed, pointing = [models.c.name == name], [aliases.c.name == name]
        with self._database.write_registry() as connection:
            _lock_name(connection, name)
            version = _resolve(connection, reference)
            if reference != Reference(name):
                doomed.append(models.c.version == version)
                pointing.append(aliases.c.version == version)
            if not force and (used := connection.execute(select(aliases).where(*pointing)).first()):
                raise Conflict(
                    f"{name}@{used.version} is in use as {name}@{used.alias}; "
                    "move or remove the alias, or force the deletion"
                )
            connection.execute(delete(aliases).where(*pointing))
            their_runs = select(models.c.run_id).where(*doomed)
            connection.execute(delete(events).where(events.c.run_id.in_(their_runs)))
            deleted = delete(models).where(*doomed).returning(models.c.version)
            return sorted(connection.scalars(deleted))


def add_version(
    database: Database, connection: Connection, name: str, run_id: str, model: Fitted
) -> int:
    """Store the next version of a name, within the transaction that ends its run."""
    version: int = connection.scalar(
        database.insert(names)
        .values(name=name, last_version=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"last_version": names.c.last_version + 1}
        )
        .returning(names.c.last_version)
    )
    content = codec.encode(model)
    row = {
        "name": name,
        "version": version,
        "kind": model.__struct_config__.tag,
        "created": time.time(),
        "run_id": run_id,
        "metrics": {
            key: float(value) for key, value in model.metrics.items() if math.isfinite(value)
        },
        "size": len(content),
        "checksum": xxh3_128_hexdigest(content),
        "content": content,
    }
    connection.execute(insert(models), row)
    return version


def _resolve(connection: Connection, reference: Reference) -> int:
    name, version, alias = reference
    if alias is not None:
        query = select(aliases.c.version).where(aliases.c.name == name, aliases.c.alias == alias)
    else:
        query = select(func.max(models.c.version)).where(models.c.name == name)
        query = query if version is None else query.where(models.c.version == version)
    found: int | None = connection.scalar(query)
    if found is None:
        raise _not_found(reference)
    return found


def _read(connection: Connection, name: str, version: int) -> Loaded:
    query = select(models.c.checksum, models.c.content)
    row = connection.execute(
        query.where(models.c.name == name, models.c.version == version)
    ).first()
    if row is None:
        raise _not_found(Reference(name, version))
    if xxh3_128_hexdigest(row.content) != row.checksum:
        raise StoreDamaged(f"the stored bytes of {name}@{version} are damaged; restore a backup")
    return Loaded(name, version, codec.decode(row.content, Fitted), len(row.content))


def _lock_name(connection: Connection, name: str) -> None:
    connection.execute(
        update(names).where(names.c.name == name).values(last_version=names.c.last_version)
    )


def _remove_alias(connection: Connection, name: str, alias: str) -> list[int]:
    """Returns the versions that it has pointed at, the latest last."""
    removal = delete(aliases).where(aliases.c.name == name, aliases.c.alias == alias)
    row = connection.execute(removal.returning(aliases.c.earlier, aliases.c.version)).first()
    return [*row.earlier, row.version] if row else []


def _add_alias(connection: Connection, name: str, alias: str, trail: list[int]) -> int:
    *earlier, version = trail[-_ROLLBACKS - 1 :]
    connection.execute(
        insert(aliases).values(name=name, alias=alias, version=version, earlier=earlier)
    )
    return version


def _not_found(reference: Reference) -> NotFound:
    shown = "@".join(str(part) for part in reference if part is not None)
    return NotFound(f"there is no model {quote(shown)}; ListModels shows what there is")
