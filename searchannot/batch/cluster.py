"""Connect joblib to a Dask scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from searchannot.errors import SettingsError, WorkerError

_log = logging.getLogger(__name__)
_SECONDS_TO_CONNECT = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield joblib's backend, once the scheduler has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError("--scheduler needs Dask. Install searchannot with its extra [cluster].") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise WorkerError(f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`.") from error
    with client:
        if not client.nthreads():
            _log.warning("Waiting for a worker. Start one with `dask worker %s --nthreads 1`.", address)
            client.wait_for_workers(1)
        yield "dask"
