"""Independent jobs, on this machine's cores or on a Dask cluster."""

import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf
from numbers import Integral
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any, TypeAliasType

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from hbelief._util.errors import InputError, ServiceError, raise_if_out_of_memory
from hbelief._util.extras import import_extra
from hbelief._util.progress import SILENT, Progress
from hbelief._util.threads import CORES_VARIABLE

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_LOOKS = 2.0
_MINUTES_WITHOUT_WORKERS = 10.0
"""Time for a nanny to restart a worker, or for a queue to start another."""
# Compiled PyTensor functions keep their inputs in shared storage, so a worker's threads take turns.
_one_job_at_a_time = Lock()


@dataclass(frozen=True)
class Workers:
    """Where jobs run: on the Dask cluster at `scheduler`, else on `count` local cores, else on all of them."""

    scheduler: str | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        if self.count is not None and not (isinstance(self.count, Integral) and self.count >= 1):
            raise InputError(f"--workers is {self.count!r}, but must be a whole number above 0.")
        if self.scheduler is not None and self.count is not None:
            raise InputError("--workers counts local processes, and --scheduler uses a cluster's. Give one of them.")

    def run[Job, Answer](
        self, work: Callable[[Job], Answer], jobs: Sequence[Job], progress: Progress = SILENT, one_core: bool = True
    ) -> Iterator[tuple[Job, Answer]]:
        """Yield each job with `work(job)`, in the order in which they finish.

        Each process unpacks `work` once, so learners that it holds are compiled once. A job may be run twice if a
        worker dies: let it take its seed from the job, and leave all writing to the caller. Unless jobs are held to
        `one_core`, they compete for all, which suits a few long ones.
        """
        if not jobs:
            return
        work = partial(_guarded, work, one_core)
        processes = min(self.count or len(jobs), joblib.cpu_count(), len(jobs))
        if self.scheduler is not None:
            finished = _on_cluster(self.scheduler, _packed(work), jobs, progress)
        elif processes > 1:
            finished = _in_processes(processes, _packed(work), jobs)
        else:
            finished = ((place, work(job)) for place, job in enumerate(jobs))
        with closing(finished):
            for place, answer in finished:
                yield jobs[place], answer


def _guarded[Answer](work: Callable[[Any], Answer], one_core: bool, job: Any) -> Answer:
    with _one_job_at_a_time, threadpool_limits(1), _variable(CORES_VARIABLE, "1") if one_core else nullcontext():
        try:
            return work(job)
        except Exception as error:
            # An error's causes do not travel with it to another process.
            raise_if_out_of_memory(error)
            raise


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, found: object) -> Any:
        # A `type` statement in a user's file cannot be imported again, and only annotations hold it.
        return (str, (found.__name__,)) if isinstance(found, TypeAliasType) else super().reducer_override(found)


def _packed(work: object) -> bytes:
    try:
        _Packer(packed := io.BytesIO()).dump(work)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The work cannot be sent to other processes: {error}. If a learner of your own holds such an object, "
            "remove it, or pass --workers 1."
        ) from error
    return packed.getvalue()


_unpacked = lru_cache(maxsize=2)(pickle.loads)


def _perform(packed: bytes, place: int, job: Any) -> tuple[int, Any]:
    with _one_job_at_a_time:
        work = _unpacked(packed)
    return place, work(job)


def _in_processes(processes: int, packed: bytes, jobs: Sequence[Any]) -> Any:
    # Between jobs, loky replaces a worker whose memory has grown. Nothing is lost, so that is no cause for alarm.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
    parallel = joblib.Parallel(
        processes, backend="loky", return_as="generator_unordered", batch_size=1, max_nbytes=None
    )
    try:
        yield from parallel(joblib.delayed(_perform)(packed, place, job) for place, job in enumerate(jobs))
    except BrokenExecutor as error:
        raise ServiceError("A worker process died, perhaps for lack of memory. Try fewer with --workers.") from error
    except MemoryError as error:
        error.add_note(f"{processes} worker processes shared this machine's memory. Try fewer with --workers.")
        raise


def _on_cluster(address: str, packed: bytes, jobs: Sequence[Any], progress: Progress) -> Any:
    distributed = import_extra("distributed", "cluster", "--scheduler")
    try:
        # A client that is given a malformed address hangs when it is collected.
        distributed.comm.get_address_host_port(address)
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Give the address that `dask scheduler` printed, "
            "such as tcp://HOST:8786, or leave out --scheduler to use this machine."
        ) from error
    with client:
        threads = client.nthreads().values()
        if not threads:
            progress.say("The cluster has no workers yet. Jobs start as they join.")
        elif max(threads) > 1:
            progress.say("A worker runs one job at a time. To use every core, start more workers with --nthreads 1.")
        # As the result of a task, and unlike scattered data, this outlives the worker that holds it.
        shared = client.submit(bytes, packed, pure=False)
        futures = client.map(_perform, [shared] * len(jobs), range(len(jobs)), list(jobs), pure=False)
        over, deserted = Event(), Event()
        watching = (client, [shared, *futures], bool(threads), over, deserted, progress)
        watcher = Thread(target=_watch_workers, args=watching, daemon=True)
        watcher.start()
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()
        except MemoryError as error:
            error.add_note("It was a worker of the cluster that ran out. Give each worker more.")
            raise
        except distributed.KilledWorker as error:
            raise ServiceError(
                f"The cluster gave up on a job that {error.allowed_failures + 1} workers died of, perhaps for lack "
                "of memory. Their logs say why."
            ) from error
        except distributed.CancelledError as error:
            if deserted.is_set():
                raise ServiceError(
                    f"The cluster's last worker left, and none joined within {_MINUTES_WITHOUT_WORKERS:g} minutes. "
                    "Start workers and run the command again."
                ) from error
            raise ServiceError(f"The cluster gave up on a job: {' '.join(str(error).split())}") from error
        except ImportError as error:
            raise ServiceError(f"A worker lacks a package: {error}. Give every node the same environment.") from error
        finally:
            over.set()
            watcher.join()


def _watch_workers(
    client: Any, futures: Sequence[Any], staffed: bool, over: Event, deserted: Event, progress: Progress
) -> None:
    """Dask waits for ever for a worker. That suits jobs whose first workers are queueing, but not those left behind."""
    deadline = inf
    # A scheduler that has gone cancels the jobs by itself.
    with suppress(OSError, RuntimeError, CancelledError):
        while not over.wait(_SECONDS_BETWEEN_LOOKS):
            was_staffed, staffed = staffed, bool(client.nthreads())
            if staffed:
                deadline = inf
            elif was_staffed:
                deadline = monotonic() + 60 * _MINUTES_WITHOUT_WORKERS
                progress.say(
                    f"The cluster's last worker has left. Waiting {_MINUTES_WITHOUT_WORKERS:g} minutes for another."
                )
            elif monotonic() > deadline:
                deserted.set()
                client.cancel(futures)
                return
