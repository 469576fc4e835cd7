"""Run the product's commands and its server, and time a call."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import psutil

_SECONDS_BETWEEN_LOOKS = 0.05
TOKEN = secrets.token_urlsafe()


def command(*arguments):
    return [sys.executable, "-m", "searchannot", *map(str, arguments)]


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


class Used(NamedTuple):
    seconds: float
    cpu: float
    #: The peaks in MB of own and of all resident memory, summed over the processes, and of what the disk lost.
    own: float
    resident: float
    disk: float


def watched(line, disk=".", **options):
    """Run a command, and return what it used. `disk` is a path on the file system to watch."""
    free, peaks, ended = shutil.disk_usage(disk).free, np.zeros(3), threading.Event()

    def watch():
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(psutil.Error):
                family = [member.memory_info() for member in (process, *process.children(recursive=True))]
                resident, shared = sum(own.rss for own in family), sum(own.shared for own in family)
                np.maximum(peaks, [resident - shared, resident, free - shutil.disk_usage(disk).free], peaks)

    started, before = time.perf_counter(), os.times()
    with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as process:
        threading.Thread(target=watch, daemon=True).start()
        messages = process.communicate()[1]
    taken, after = time.perf_counter() - started, os.times()
    ended.set()
    if process.returncode:
        raise ChildProcessError(f"{' '.join(line)} failed:\n{messages}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Used(taken, cpu, *(peaks / 1e6).tolist())


@contextmanager
def serving(folder, *inputs):
    """Yield the server's process id and address. Its token is `TOKEN`."""
    line = command("serve", *inputs, *(["-c", folder] if folder else []), "--port", 0, f"--token={TOKEN}")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.pid, urlsplit(server.stdout.readline().strip()).netloc
        finally:
            server.send_signal(signal.SIGTERM)


def fetch(connection, route, body=None):
    content = json.dumps(body) if body else None
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    connection.request("POST" if body else "GET", f"/api/{route}", content, headers)
    reply = connection.getresponse()
    answer = reply.read()
    if reply.status != 200:
        raise ValueError(f"{reply.status}: {answer.decode()}")
    return answer


def ask(connection, route, body=None):
    return json.loads(fetch(connection, route, body))
