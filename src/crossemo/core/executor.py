"""Parallel calls of one function, on local threads or on a Dask cluster."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from itertools import islice

from crossemo.core.errors import CrossemoError, require_extra
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import capture_warnings, logger, record_warning

CONNECT_SECONDS = 15
_worker_state = threading.local()

#: An executor, and a function that returns its current number of worker threads.
type _Pool = tuple[futures.Executor, Callable[[], int]]


def get_cpu_count() -> int:
    """Return the number of cores that this process may use, within its affinity and its quota."""
    from joblib import cpu_count

    return int(cpu_count())


def map_unordered[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Iterator[tuple[int, Result]]:
    """Apply `function` to each item in parallel.

    A warning that a task records reaches the caller's `collect_warnings` list: at once from a
    thread, and with the task's result from a Dask worker.

    Args:
        function: The task. It must be picklable if `scheduler` is given.
        items: Consumed only as workers become idle, so items may be large and made lazily.
        scheduler: The address of a Dask scheduler. If None, tasks run on local threads.
        threads: The number of local threads. If None, `get_cpu_count()`.

    Yields:
        `(index, function(item))`, in order of completion.

    Raises:
        CrossemoError: If the scheduler is unreachable or lost, or a task kills its workers.
    """
    indexed_items = enumerate(items)
    pending: dict[futures.Future[tuple[Result, list[str]]], int] = {}
    pool = _connect_to_cluster(scheduler) if scheduler else _start_thread_pool(threads)
    with pool as (executor, count_workers):
        try:
            while True:
                free_slot_count = max(2 * count_workers() + 1 - len(pending), 0)
                for index, item in islice(indexed_items, free_slot_count):
                    if scheduler:
                        future = executor.submit(_run_remote_task, function, item)
                    else:
                        context = contextvars.copy_context()
                        future = executor.submit(_run_local_task, context, function, item)
                    pending[future] = index
                if not pending:
                    return
                # The timeout lets workers that join a cluster later receive tasks.
                done, _ = futures.wait(pending, timeout=1, return_when=futures.FIRST_COMPLETED)
                for future in done:
                    index = pending.pop(future)
                    result, messages = future.result()
                    for message in messages:
                        record_warning(message)
                    yield index, result
        finally:
            for future in pending:
                future.cancel()


def raise_if_cancelled() -> None:
    """Stop a long `map_unordered` task whose caller has left, as Ctrl-C cannot reach its thread.

    Raises:
        concurrent.futures.CancelledError: If the current thread's pool has been shut down.
    """
    if (shutdown_event := getattr(_worker_state, "shutdown", None)) and shutdown_event.is_set():
        raise futures.CancelledError


def _run_local_task[Item, Result](
    context: contextvars.Context, function: Callable[[Item], Result], item: Item
) -> tuple[Result, list[str]]:
    return context.run(function, item), []


def _run_remote_task[Item, Result](
    function: Callable[[Item], Result], item: Item
) -> tuple[Result, list[str]]:
    with capture_warnings() as messages:
        return function(item), messages


@contextmanager
def _start_thread_pool(thread_count: int | None) -> Iterator[_Pool]:
    from threadpoolctl import threadpool_limits

    worker_count = thread_count or get_cpu_count()
    shutdown_event = threading.Event()
    executor = futures.ThreadPoolExecutor(
        worker_count, initializer=setattr, initargs=(_worker_state, "shutdown", shutdown_event)
    )
    try:
        with threadpool_limits(1 if worker_count > 1 else None):
            yield executor, lambda: worker_count
    finally:
        # After an interruption, the caller saves its work without waiting for a long task.
        shutdown_event.set()
        executor.shutdown(wait=False)


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[_Pool]:
    require_extra("distributed", "cluster", format_parameter("scheduler"))
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CrossemoError(
            f"No Dask scheduler answers at {format_argument('scheduler', address)}. Start one "
            "with `dask scheduler` and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            logger.warning("The cluster has no worker yet. Waiting for `dask worker %s`.", address)
        try:
            yield client.get_executor(pure=False), lambda: sum(client.nthreads().values())
        except KilledWorker as error:
            raise CrossemoError(
                "One task terminated several Dask workers in turn. Look at their logs, or give "
                "them more memory; finished work is kept."
            ) from error
        except futures.CancelledError as error:
            raise CrossemoError(
                f"Lost the Dask scheduler at '{address}'. Run again; finished work is kept."
            ) from error
