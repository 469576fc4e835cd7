"""Listen on a port, and serve one collection until Ctrl-C."""

import errno
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import uvicorn

from searchannot.api import Collection
from searchannot.errors import SettingsError
from searchannot.files import PathLike
from searchannot.web.app import create_app
from searchannot.web.guard import is_loopback
from searchannot.web.intake import Intake
from searchannot.web.live import Live
from searchannot.web.pictures import Pictures

_USUAL_PORTS = range(8765, 8785)


def serve(
    folder: Path | None,
    inputs: Sequence[PathLike],
    *,
    config: str | None,
    model: str | None,
    host: str,
    port: int | None,
    token: str | None,
    upload_bytes: int,
    on_ready: Callable[[str], object],
) -> None:
    """Serve until Ctrl-C. `on_ready` is given the page's address. Without a `port`, it takes a usual one."""
    # Only `Live` holds the collection, so that its first state is freed when a build replaces it.
    with (
        listen(host, port) as listener,
        closing(Intake(inputs, Live(_warmed(Collection(folder, config=config, model=model))))) as intake,
    ):
        app = create_app(Pictures(intake), token, upload_bytes)
        options = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_keep_alive=75, timeout_graceful_shutdown=5
        )
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        with suppress(KeyboardInterrupt):
            on_ready(f"http://{name}:{listener.getsockname()[1]}/")
            uvicorn.Server(options).run([listener])


def settled_token(host: str, token: str | None, *, no_token: bool = False) -> str | None:
    """Return the token that was given, or a new one, or None if the user wants none and is on loopback."""
    if no_token and token is not None:
        raise SettingsError("--no-token cannot be used with --token or SEARCHANNOT_TOKEN.")
    if no_token and not is_loopback(host):
        raise SettingsError(f"Other machines could reach {host}, so it needs a token. Leave out --no-token.")
    if token is not None and not re.fullmatch(r"[\w.~+/=-]{16,512}", token, re.ASCII):
        raise SettingsError(
            "A token must have from 16 to 512 letters, digits and signs of ._~+/=-. Leave it out to have one made."
        )
    return None if no_token else token or secrets.token_urlsafe()


def listen(host: str, port: int | None) -> socket.socket:
    for number in _USUAL_PORTS if port is None else [port]:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, number), family=family, backlog=1024)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise SettingsError(f"Cannot listen on {host}, port {number}: {error.strerror}.") from None
        else:
            # Otherwise a reply's body waits some 40 ms for its headers to be acknowledged.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise SettingsError(f"Port {number} is in use. Choose another with --port, or 0 for any that is free.")


def _warmed(collection: Collection) -> Collection:
    """Load the encoder and the compiled kernels, so that no visitor waits for them or sees them fail."""
    collection.store.check_encoder(collection.encoder)
    collection.explain(collection.catalogue.queries(np.zeros(1, int))[0] if len(collection) else np.zeros((8, 8)))
    return collection
