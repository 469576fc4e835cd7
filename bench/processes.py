"""Run the product's commands and its server, and time a call."""

import json
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

TOKEN = secrets.token_urlsafe()


def command(*arguments):
    return [sys.executable, "-m", "searchannot", *map(str, arguments)]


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
