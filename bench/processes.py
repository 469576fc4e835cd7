"""Run the product's commands and its server, and measure them."""

import json
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

TOKEN = secrets.token_urlsafe()


class Cost(NamedTuple):
    seconds: float
    #: The highest sums over the process and its workers, in MB: their own memory, and that with the
    #: file pages that they have mapped, a shared page counting once.
    own: float
    mapped: float


def command(*arguments):
    return [sys.executable, "-m", "searchannot", *map(str, arguments)]


def measured(*arguments):
    started, own, mapped = time.perf_counter(), 0, 0
    with psutil.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(2)
            with suppress(psutil.Error):
                family = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
                own = max(own, sum(memory.rss - memory.shared for memory in family))
                mapped = max(mapped, sum(memory.pss for memory in family))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - started, own / 1e6, mapped / 1e6)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@contextmanager
def serving(folder, *inputs):
    """Yield the server's process id and address. Its token is `TOKEN`."""
    line = command("serve", *inputs, *(["-c", folder] if folder else []), "--port", 0, f"--token={TOKEN}")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.pid, urlsplit(server.stdout.readline().strip()).netloc
        finally:
            server.send_signal(signal.SIGTERM)


def ask(connection, route, body=None):
    content = json.dumps(body) if body else None
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    connection.request("POST" if body else "GET", f"/api/{route}", content, headers)
    reply = connection.getresponse()
    answer = json.loads(reply.read())
    if reply.status != 200:
        raise ValueError(f"{reply.status}: {answer}")
    return answer
