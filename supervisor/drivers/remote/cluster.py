# mypy: allow-untyped-calls
"""Errands on a Dask cluster, which shares no disk with this machine."""

import logging
import queue
import secrets
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from distributed import Client, Event, Future, KilledWorker, Worker, get_worker

from scate.supervisor.drivers.remote.keys import for_the_network, for_this_worker
from scate.supervisor.drivers.remote.perform import perform
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.errors import ScateError
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.model.serial import from_json, to_json

ANSWER_SECONDS = 10
WORKER_SECONDS = 60
POLL_SECONDS = 0.5
NO_WORKERS = "The cluster has no workers left. Waiting for one."
SCHEDULER_GONE = "The Dask scheduler has gone. Start it, and run this command again."


class DaskPool:
    def __init__(self, address: str, most: int | None, send_env: bool) -> None:
        self._most, self._send_env = most, send_env
        self._topic = f"scate-{secrets.token_hex(8)}"
        self._news: queue.SimpleQueue[RemoteProgress] = queue.SimpleQueue()
        self._running: dict[str, Future[str]] = {}
        self._last: dict[str, RemoteProgress] = {}
        self._had_workers, self._is_recalled = True, False
        self._client = _connect(address)
        self._client.subscribe_topic(self._topic, self._hear)

    @property
    def size(self) -> int:
        with self._connected() as client:
            threads = sum(client.nthreads().values())
        if self._had_workers and not threads and self._running:
            event = {"event": "said", "level": "warning", "text": NO_WORKERS}
            self._news.put(replace(self._last[next(iter(self._running))], event=event))
        self._had_workers = bool(threads)
        return max(1, min(threads, self._most or threads))

    def submit(self, errand: RemoteTask) -> None:
        text = to_json(for_the_network(errand, self._send_env))
        self._last[errand.id] = RemoteProgress(errand.id, 0.0, False, {})
        with self._connected() as client, warnings.catch_warnings():
            # Dask would have it scattered, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._running[errand.id] = client.submit(
                run_once, self._topic, text, key=f"{self._topic}-{errand.id}"
            )

    def news(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        if self._is_recalled:
            self.recall()  # the last worker may have died since
        deadline = time.monotonic() + timeout
        while True:
            finished = next((name for name, each in self._running.items() if each.done()), None)
            if finished and self._news.empty():
                return self._receipt(finished)
            left = max(0.0, deadline - time.monotonic())
            with suppress(queue.Empty):
                if (progress := self._news.get(timeout=min(left, 0.1))).errand in self._running:
                    return progress
            self._check_connection()
            if not left:
                return None

    def recall(self) -> None:
        self._is_recalled = True
        with self._connected() as client:
            Event(self._topic, client).set()
            has_workers = bool(client.nthreads())
            for future in self._running.values():
                # One that waits for a worker would send no receipt until it had one.
                if not future.done() and not (has_workers and Event(future.key, client).is_set()):
                    future.cancel()

    def close(self) -> None:
        """The scheduler cancels what a client leaves behind, and the workers watch for that."""
        with suppress(OSError):
            self._client.close(timeout=ANSWER_SECONDS)

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        self._check_connection()
        try:
            yield self._client
        except OSError:
            raise ScateError(SCHEDULER_GONE) from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ScateError(SCHEDULER_GONE)

    def _hear(self, event: tuple[float, str]) -> None:
        progress = from_json(RemoteProgress, event[1])
        self._last[progress.errand] = progress
        self._news.put(progress)

    def _receipt(self, name: str) -> RemoteResult:
        future, last = self._running.pop(name), self._last.pop(name)
        unanswered = partial(RemoteResult, name, last.spent_usd, last.mid_turn)
        if future.cancelled() and self._is_recalled:
            return unanswered()
        try:
            text = future.result(WORKER_SECONDS)
        except (KilledWorker, TimeoutError):
            text = ""
        except ImportError as error:
            return unanswered(f"Install scate on the scheduler and on each worker ({error}).")
        except Exception as error:  # whatever a worker or the network can raise
            self._check_connection()
            return unanswered(str(error) or repr(error))
        finally:
            future.release()
        return from_json(RemoteResult, text) if text else unanswered("Its worker died.", lost=True)


def run_once(topic: str, text: str) -> str:
    """On a worker. Returns nothing when Dask runs it anew, unasked, because a worker died."""
    worker = get_worker()
    key = worker.get_current_task()
    begun, recalled = Event(key), Event(topic)
    if begun.is_set():
        return ""
    begun.set()
    errand, over = for_this_worker(from_json(RemoteTask, text)), threading.Event()
    if recalled.is_set():
        over.set()
    threading.Thread(target=_watch, args=(worker, key, recalled, over), daemon=True).start()
    try:
        return to_json(perform(errand, lambda each: worker.log_event(topic, to_json(each)), over))
    finally:
        over.set()


def _watch(worker: Worker, key: Any, recalled: Event, over: threading.Event) -> None:
    """Dask cannot stop a running task. It only marks it, once nobody wants its result."""
    try:
        while not over.wait(POLL_SECONDS):
            if worker.state.tasks[key].state != "executing" or recalled.is_set():
                return
    finally:
        over.set()  # also if the scheduler cannot be asked


def _connect(address: str) -> Client:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each fault has its own message
    try:
        client = Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ScateError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, or correct --scheduler."
        ) from None
    try:
        client.wait_for_workers(1, WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise ScateError(f"{address} has no workers. Start one: dask worker {address}") from None
    return client
