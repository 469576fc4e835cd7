"""Write small sources. Nothing here decodes a picture, so a few bytes stand for one."""

import io
import tarfile

from searchannot import Columns
from searchannot.sources import Source


def _pairs(files):
    for name, content in files.items() if isinstance(files, dict) else files:
        yield name, content.encode() if isinstance(content, str) else content


def write_folder(folder, files):
    for name, content in _pairs(files):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_shard(path, files):
    """`files` is a dict or, so that names can repeat, pairs."""
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as shard:
        for name, content in _pairs(files):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            shard.addfile(member, io.BytesIO(content))
    return path


def warc_record(url, body, *headers, status="200 OK"):
    block = "\r\n".join([f"HTTP/1.1 {status}", *headers, "", ""]).encode() + body
    head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nContent-Length: {len(block)}\r\n\r\n"
    return head.encode() + block + b"\r\n\r\n"


def read(path, **columns):
    return list(Source.at(path, Columns(**columns)))


def texts_by_content(path, **columns):
    return {item.content.decode(): [text.content for text in item.texts] for item in read(path, **columns)}
