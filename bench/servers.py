"""Serve remote sources from this machine: moto's S3, and mocks of Google's storage, the hub and a web server."""

import base64
import email
import hashlib
import json
import logging
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import send_file

PAGE, BYTES = 3, "application/octet-stream"
KEY, SECRET, TOKEN = "DUMMYKEYID", "dummy-secret-of-the-bucket", "hf_dummyTokenOfTheHub"


def environment(s3, google, hub):
    """Return the variables that send every client to these servers, and none to a metadata address."""
    return {
        "AWS_ENDPOINT_URL": s3,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
        "MOTO_S3_DEFAULT_MAX_KEYS": str(PAGE),
        "STORAGE_EMULATOR_HOST": google,
        "FSSPEC_GS_TOKEN": "anon",
        "FSSPEC_GCS_TOKEN": "anon",
        "NO_GCE_CHECK": "true",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "HF_ENDPOINT": hub,
        "HF_TOKEN": TOKEN,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_XET": "1",
        "no_proxy": "*",
    }


class Faulty:
    """Wraps a server. `fault` is given each request, and returns None, a status to answer with, or "cut"."""

    def __init__(self, app):
        self.app, self.url = app, ""
        self.reset()

    def reset(self):
        self.fault, self.requests, self.faults, self.sent = lambda request: None, [], Counter(), Counter()

    def __call__(self, environ, start_response):
        self.requests.append(request := Request(environ, shallow=True))
        if fault := self.fault(request):
            self.faults[fault] += 1
        if isinstance(fault, int):
            # Real servers quote the request, credentials and all.
            said = f"{request.full_path} {request.headers.get('Authorization')}".replace("&", "&amp;")
            code = {403: "AccessDenied", 503: "SlowDown"}.get(fault, "InternalError")
            Request(environ).get_data()
            body = f"<Error><Code>{code}</Code><Message>{said}</Message></Error>"
            return Response(body, fault)(environ, start_response)
        body = b"".join(self.app(environ, start_response))
        self.sent[request.remote_addr] += len(body)
        return [body[: len(body) // 2] if fault == "cut" else body]


@contextmanager
def serving(app, host="127.0.0.1", port=0):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(host, port, faulty := Faulty(app), threaded=True)
    faulty.url = f"http://{host}:{server.port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield faulty
    finally:
        server.shutdown()


def s3():
    from moto.server import create_backend_app

    return create_backend_app("s3")


def fill_bucket(url, bucket, folder):
    import boto3

    client = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id=KEY, aws_secret_access_key=SECRET)
    client.create_bucket(Bucket=bucket)
    for file in filter(Path.is_file, folder.rglob("*")):
        client.put_object(Bucket=bucket, Key=file.relative_to(folder).as_posix(), Body=file.read_bytes())
    return client


def _json(value, status=200, **headers):
    return Response(json.dumps(value), status, headers, "application/json")


def web(root):
    """/open/ is public, /plain/ sends no ranges, /private/ needs a password and /signed/ a signature."""

    @Request.application
    def app(request):
        area, _, name = request.path[1:].partition("/")
        login = request.authorization and (request.authorization.username, request.authorization.password)
        if area == "private" and login != (KEY, f"{SECRET}/@"):
            return Response(status=401)
        if area == "signed" and request.query_string.decode() != f"Signature={SECRET}%2F&Path=a//b":
            return Response(status=403)
        if not (root / name).is_file():
            return Response(status=404)
        return send_file(root / name, request.environ, BYTES, conditional=area != "plain")

    return app


def google(root):
    """The JSON API's listing, reading and single-request upload, for one bucket."""

    def described(file):
        facts = {"name": file.relative_to(root).as_posix(), "size": str(file.stat().st_size), "generation": "1"}
        return facts | {"kind": "storage#object", "bucket": "bucket"}

    @Request.application
    def app(request):
        name = request.path.partition("/o/")[2]
        if request.method == "POST":
            message = email.message_from_bytes(f"Content-Type: {request.content_type}\n\n".encode() + request.data)
            facts, content = (part.get_payload(decode=True) for part in message.get_payload())
            (file := root / json.loads(facts)["name"]).write_bytes(content)
            return _json(described(file))
        if name:
            if not (root / name).is_file():
                return _json({"error": {"code": 404}}, 404)
            is_media = request.args.get("alt") == "media"
            return send_file(root / name, request.environ, BYTES) if is_media else _json(described(root / name))
        folder, start = root / request.args.get("prefix", ""), int(request.args.get("pageToken", 0))
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
        page, more = entries[start : start + PAGE], {"nextPageToken": str(start + PAGE)}
        prefixes = [f"{entry.relative_to(root).as_posix()}/" for entry in page if entry.is_dir()]
        listing = {
            "kind": "storage#objects",
            "items": [described(e) for e in page if e.is_file()],
            "prefixes": prefixes,
        }
        return _json(listing | (more if start + PAGE < len(entries) else {}))

    return app


def hub(root):
    """The hub's listing, reading and committing, for the private dataset owner/set."""

    def described(entry):
        kind, name = "file" if entry.is_file() else "directory", entry.relative_to(root).as_posix()
        return {
            "type": kind,
            "path": name,
            "size": entry.stat().st_size,
            "oid": hashlib.sha1(name.encode()).hexdigest(),
        }

    @Request.application
    def app(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}" or "/owner/set" not in request.path:
            return _json({}, 401, **{"X-Error-Code": "RepoNotFound"})
        verb, _, rest = request.path.partition("/owner/set")[2].lstrip("/").partition("/")
        entry = root / rest.partition("/")[2]
        if verb in ("", "revision"):
            return _json({"id": "owner/set", "sha": "0" * 40})
        if verb == "paths-info":
            return _json([described(root / name) for name in request.form.getlist("paths") if (root / name).exists()])
        if verb == "preupload":
            return _json(
                {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in request.json["files"]]}
            )
        if verb == "commit":
            for file in (json.loads(line)["value"] for line in request.get_data().splitlines()[1:]):
                (root / file["path"]).write_bytes(base64.b64decode(file["content"]))
            return _json(
                {"commitUrl": f"{request.host_url}datasets/owner/set/commit/{'0' * 40}", "commitOid": "0" * 40}
            )
        if verb == "resolve" and entry.is_file():
            return send_file(entry, request.environ, BYTES)
        if verb == "tree" and entry.is_dir():
            entries, start = sorted(entry.iterdir()), int(request.args.get("cursor", 0))
            link = {"Link": f'<{request.base_url}?cursor={start + PAGE}>; rel="next"'}
            return _json(list(map(described, entries[start : start + PAGE])), **link if entries[start + PAGE :] else {})
        return _json({}, 404, **{"X-Error-Code": "EntryNotFound"})

    return app
