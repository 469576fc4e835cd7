"""Run tasks on a Dask cluster.

It uses Dask's own client: joblib's bridge scatters large arguments to the workers, where they die with one.
"""

import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import lru_cache
from io import BytesIO
from typing import Any, TypeVar

from searchannot.errors import WorkerError
from searchannot.extras import from_extra
from searchannot.indexing.threads import running_ahead

with from_extra("cluster", "--scheduler"):
    from distributed import Client, KilledWorker
    from distributed.comm import CommClosedError

_log = logging.getLogger(__name__)
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_SECONDS_TO_CONNECT, _SECONDS_BETWEEN_CHECKS = 10, 5
_TASKS_PER_THREAD = 4


def map_on_cluster(address: str, work: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
    """Yield the results in order. Workers may come and go meanwhile: the scheduler runs a lost task again."""
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`.") from error
    with client:
        # As bytes, a task is opaque to the scheduler, which would otherwise import all that it names.
        # In a BytesIO it is opaque to the logs too, which show a failed task's arguments. It may hold a credential.
        messages = enumerate(BytesIO(pickle.dumps((work, task))) for task in tasks)
        started = (client.submit(_call, message, key=f"searchannot-{client.id}-{n}") for n, message in messages)
        threads = lru_cache(1)(lambda _: _threads(client))
        try:
            for future in running_ahead(
                started, lambda: _TASKS_PER_THREAD * threads(time.monotonic() // _SECONDS_BETWEEN_CHECKS)
            ):
                yield _result(client, future)
        except KilledWorker as error:
            raise WorkerError(f"One task has killed several workers, perhaps for lack of memory: {error}") from error
        except (CancelledError, CommClosedError) as error:
            raise WorkerError(f"Lost the scheduler at {address}. Run the same command to go on.") from error


def _call(message: BytesIO) -> Any:
    work, task = pickle.loads(message.getvalue())
    return work(task)


def _result(client: Client, future: Any) -> Any:
    while True:
        try:
            return future.result(_SECONDS_BETWEEN_CHECKS)
        except TimeoutError:
            if future.done():
                return future.result()
            _threads(client)


def _threads(client: Client) -> int:
    """Return the cluster's size, once it has any."""
    if not (threads := sum(client.nthreads().values())):
        _log.warning("Waiting for a worker. Start one with `dask worker %s --nthreads 1`.", client.scheduler.address)
        client.wait_for_workers(1)
    return max(int(threads), 1)
