"""Runs and their logs. Every write requires the run to be active, so a run ends exactly once."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, literal, select, update

from fitcast.errors import FitcastError, NotFound, RunAborted, RunCancelled, from_reason, quote
from fitcast_server.limits import Limits
from fitcast_server.store import codec
from fitcast_server.store.database import Database, check_room
from fitcast_server.store.datasets import claim_dataset
from fitcast_server.store.records import Event, Fitted, Published, Queued, Report
from fitcast_server.store.registry import add_version
from fitcast_server.store.schema import ACTIVE, events, models, runs

_ROWS_PER_READ = 64

# Built once, because building a statement takes longer than running it.
_is_active = runs.c.state.in_(map(literal, ACTIVE))
_ACTIVE_RUNS = select(runs.c.id, runs.c.server_id).where(_is_active)
_UPDATE_ACTIVE = update(runs).where(runs.c.id == bindparam("run_id"), _is_active)
_COUNT_EVENTS = _UPDATE_ACTIVE.values(
    event_count=runs.c.event_count + bindparam("added")
).returning(runs.c.event_count)
_INSERT_EVENTS = insert(events)


@dataclass(frozen=True)
class Run:
    id: str
    request_id: str | None
    method: str
    options: str
    fingerprint: str
    dataset_id: str | None
    server_id: str
    created: float
    state: str = "queued"
    ended: float | None = None
    event_count: int = 0
    model: str | None = None
    error_reason: str | None = None
    error_message: str | None = None

    @property
    def error(self) -> FitcastError | None:
        if self.error_reason is None:
            return None
        return from_reason(self.error_reason, self.error_message or "")


class RunEnded(Exception):
    """Someone else has ended the run, by cancelling it or by taking its server for dead."""


class Journal:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits

    def create(self, run: Run, position: int) -> bool:
        """Record a new run and claim its dataset. False if its request id is taken."""
        creation = self._database.insert(runs).on_conflict_do_nothing().returning(runs.c.id)
        with self._database.write() as connection:
            if connection.scalar(creation, asdict(run)) is None:
                return False
            if run.dataset_id:
                claim_dataset(connection, run.dataset_id)
            _append(connection, run.id, [Queued(position)], state="queued")
        return True

    def append(self, run_id: str, progress: Sequence[Event]) -> int:
        """Returns the sequence number of the last event."""
        with self._database.write() as connection:
            return _append(connection, run_id, progress, state="running")

    def publish(self, run_id: str, name: str, model: Fitted) -> None:
        """Store the model and end its run, or do neither."""
        with self._database.write_registry() as connection:
            reference = f"{name}@{add_version(self._database, connection, name, run_id, model)}"
            check_room(connection, self._limits)
            ending = {"state": "succeeded", "ended": time.time(), "model": reference}
            _append(connection, run_id, [Published(reference)], **ending)

    def conclude(self, run_id: str, report: Report) -> None:
        with self._database.write() as connection:
            _append(connection, run_id, [report], state="succeeded", ended=time.time())

    def fail(self, run_id: str, error: FitcastError) -> None:
        """End a run with an error, unless it has ended already."""
        ending = _UPDATE_ACTIVE.values(
            state=state_after(error),
            ended=time.time(),
            error_reason=error.reason,
            error_message=str(error).replace("\0", "\\0"),  # PostgreSQL's text cannot hold NUL.
        )
        with self._database.write() as connection:
            connection.execute(ending, {"run_id": run_id})

    def get(self, run_id: str) -> Run:
        for run in self._select(runs.c.id == run_id) if run_id.isalnum() else ():
            return run
        raise NotFound(f"there is no run {quote(run_id)}; ListRuns shows what there is")

    def find(self, request_id: str) -> Run | None:
        return next(iter(self._select(runs.c.request_id == request_id)), None)

    def active(self) -> dict[str, str]:
        """The server of each run that has not ended."""
        with self._database.read() as connection:
            return {row.id: row.server_id for row in connection.execute(_ACTIVE_RUNS)}

    def page(self, before: str, count: int) -> list[Run]:
        return self._select(*([runs.c.id < before] if before else []), count=count)

    def _select(self, *conditions: ColumnElement[bool], count: int = 1) -> list[Run]:
        query = select(runs).where(*conditions).order_by(runs.c.id.desc()).limit(count)
        with self._database.read() as connection:
            return [Run(**row._asdict()) for row in connection.execute(query)]

    def events(self, run: Run, after: int = 0) -> Iterator[tuple[int, Event]]:
        """The numbered events after `after`, at least as far as `run` had got when it was read."""
        query = select(events).where(events.c.run_id == run.id).order_by(events.c.last)
        while after < run.event_count:
            # No connection is held while a slow watcher takes its events.
            with self._database.read() as connection:
                unread = query.where(events.c.last > after).limit(_ROWS_PER_READ)
                rows = connection.execute(unread).all()
            if not rows:
                raise NotFound(f"the log of run {run.id} was deleted with its model")
            for row in rows:
                fresh = codec.decode(row.content, list[Event])[after - row.last :]
                yield from enumerate(fresh, after + 1)
                after = row.last

    def forget(self, before: float) -> None:
        """Delete the runs that ended before a time, but for those of models that still exist."""
        old = [runs.c.ended < before, runs.c.id.not_in(select(models.c.run_id))]
        with self._database.write() as connection:
            connection.execute(
                delete(events).where(events.c.run_id.in_(select(runs.c.id).where(*old)))
            )
            connection.execute(delete(runs).where(*old))


def state_after(error: FitcastError) -> str:
    return {RunCancelled: "cancelled", RunAborted: "aborted"}.get(type(error), "failed")


def _append(connection: Connection, run_id: str, news: Sequence[Event], **changes: Any) -> int:
    last: int | None = connection.scalar(
        _COUNT_EVENTS, {"run_id": run_id, "added": len(news), **changes}
    )
    if last is None:
        raise RunEnded
    connection.execute(
        _INSERT_EVENTS, {"run_id": run_id, "last": last, "content": codec.encode(news)}
    )
    return last
