# mypy: allow-untyped-calls
"""Tasks on a Dask cluster, which shares no disk with this machine."""

import logging
import queue
import secrets
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, Event, Future, KilledWorker, Worker, get_worker

from scate.supervisor.drivers.remote.runner import run_task
from scate.supervisor.drivers.remote.task import RemoteTask, fit_to_worker, withhold_keys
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
        self._messages = queue.Queue[RemoteProgress]()
        self._running: dict[str, Future[str]] = {}
        self._had_workers, self._is_interrupted = True, False
        self._client = _connect(address)
        self._client.subscribe_topic(self._topic, self._receive)

    @property
    def size(self) -> int:
        with self._use_client() as client:
            threads = sum(client.nthreads().values())
        if self._had_workers and not threads and self._running:
            event = {"event": "said", "level": "warning", "text": NO_WORKERS, "recurs": True}
            self._messages.put(RemoteProgress(next(iter(self._running)), event))
        self._had_workers = bool(threads)
        return max(1, min(threads, self._most or threads))

    def submit(self, task: RemoteTask) -> None:
        text = to_json(withhold_keys(task, self._send_env))
        with self._use_client() as client, warnings.catch_warnings():
            # Dask would have it scattered, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._running[task.id] = client.submit(
                run_once, self._topic, text, key=f"{self._topic}-{task.id}"
            )

    def poll(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        if self._is_interrupted:
            self.interrupt()  # the last worker may have died since
        deadline = time.monotonic() + timeout
        while True:
            finished = next((name for name, each in self._running.items() if each.done()), None)
            if finished and self._messages.empty():
                return self._collect_result(finished)
            left = max(0.0, deadline - time.monotonic())
            with suppress(queue.Empty):
                if (progress := self._messages.get(timeout=min(left, 0.1))).task in self._running:
                    return progress
            self._check_connection()
            if not left:
                return None

    def interrupt(self) -> None:
        self._is_interrupted = True
        with self._use_client() as client:
            Event(self._topic, client).set()
            has_workers = bool(client.nthreads())
            for future in self._running.values():
                # One that waits for a worker would send no result until it had one.
                if not future.done() and not (has_workers and Event(future.key, client).is_set()):
                    future.cancel()

    def close(self) -> None:
        """Leave. The scheduler then cancels this client's tasks, which the workers watch for."""
        with suppress(OSError):
            self._client.close(timeout=ANSWER_SECONDS)

    @contextmanager
    def _use_client(self) -> Iterator[Client]:
        self._check_connection()
        try:
            yield self._client
        except OSError:
            raise ScateError(SCHEDULER_GONE) from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ScateError(SCHEDULER_GONE)

    def _receive(self, event: tuple[float, str]) -> None:
        self._messages.put(from_json(RemoteProgress, event[1]))

    def _collect_result(self, name: str) -> RemoteResult:
        future, unanswered = self._running.pop(name), partial(RemoteResult, name)
        if future.cancelled() and self._is_interrupted:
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
    """Run a task on a worker. Return nothing if Dask is running it anew after a death."""
    worker = get_worker()
    key = worker.get_current_task()
    begun, interrupted = Event(key), Event(topic)
    if begun.is_set():
        return ""
    begun.set()
    task, over = fit_to_worker(from_json(RemoteTask, text)), threading.Event()
    if interrupted.is_set():
        over.set()
    threading.Thread(target=_watch, args=(worker, key, interrupted, over), daemon=True).start()
    try:
        return to_json(run_task(task, lambda each: worker.log_event(topic, to_json(each)), over))
    finally:
        over.set()


def _watch(worker: Worker, key: Any, interrupted: Event, over: threading.Event) -> None:
    """Set `over` once nobody wants the result. Dask cannot stop a task, and only marks it."""
    try:
        while not over.wait(POLL_SECONDS):
            if worker.state.tasks[key].state != "executing" or interrupted.is_set():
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
