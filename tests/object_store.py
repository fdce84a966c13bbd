"""A bucket on loopback: as much of Cloud Storage's JSON API as gcsfs uses, and no way to rename."""

import contextlib
import datetime
import json
import re
import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import fsspec.config

BUCKET = "gs://runs"
# Without these, gcsfs and google-auth look for credentials and for Google's metadata server.
OFFLINE = {
    "FSSPEC_GCS_TOKEN": "anon",
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "1",
    "EPATH_USE_TF": "0",
    "no_proxy": "127.0.0.1",
}


class Store(ThreadingHTTPServer):
    """Attributes:
    objects: the content of each, by name.
    refusal: a status and a message with which to answer every request.
    before_commit: called with a name whose last byte has come. If it returns true, that is lost.
    before_download: likewise. If it returns a status and a message, those are the answer.
    page: the most objects that one request lists.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Requests)
        self.objects, self.times, self.uploads, self.connections = {}, {}, {}, []
        self.refusal, self.before_commit = None, lambda name: False
        self.before_download, self.page = lambda name: None, 1000

    def names(self, pattern):
        return sorted(name for name in list(self.objects) if re.fullmatch(pattern, name))

    def upload(self, folder, prefix):
        """Copy a folder in, with the empty object that gcsfuse makes for each folder."""
        for path in folder.rglob("*"):
            name = f"{prefix}/{path.relative_to(folder).as_posix()}"
            self.objects |= {name: path.read_bytes()} if path.is_file() else {f"{name}/": b""}

    def download(self, prefix, folder):
        for name in self.names(f"{prefix}/.*[^/]"):
            path = folder / name.removeprefix(f"{prefix}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.objects[name])

    def handle_error(self, request, client_address):
        """A client that is killed resets its connection."""


class Requests(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def answer(self):
        size, url = int(self.headers.get("Content-Length", 0)), urlsplit(self.path)
        self.body, self.query = self.rfile.read(size), dict(parse_qsl(url.query))
        if len(self.body) < size:
            return
        status, content, headers = self.route(url.path)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def route(self, path):
        store = self.server
        if store.refusal:
            return failure(*store.refusal)
        if path in store.uploads:
            return self.receive(path)
        found = re.fullmatch(r"(/upload|/download)?/storage/v1/b/([^/]+)(/o)?(?:/([^/]+))?", path)
        if not found:
            return failure(400, f"This store does not take {path}.")
        service, bucket, has_objects, name = found.groups()
        if f"gs://{bucket}" != BUCKET:
            return failure(404, "The specified bucket does not exist.")
        if service == "/upload" and self.query["uploadType"] == "multipart":
            _, about, rest = self.body.split(b"\n\n", 2)
            name = json.loads(about.partition(b"\n")[0])["name"]
            return self.commit(name, rest.rpartition(b"\n--")[0])
        if service == "/upload":
            session = f"/session/{uuid.uuid4().hex}"
            store.uploads[session] = self.query["name"], bytearray()
            return 200, b"", {"Location": f"http://127.0.0.1:{store.server_port}{session}"}
        if not name:
            return 200, self.listing() if has_objects else {"name": bucket}, {}
        if (content := store.objects.get(name := unquote(name))) is None:
            return failure(404, "No such object.")
        if self.command == "DELETE":
            del store.objects[name]
            return 204, b"", {}
        if service and (refusal := store.before_download(name)):
            return failure(*refusal)
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return 206, content[int(span[1]) : int(span[2]) + 1], {}
        return 200, content if service else self.facts(name, content), {}

    def receive(self, session):
        store, (name, content) = self.server, self.server.uploads[session]
        content += self.body
        if self.headers["Content-Range"].endswith("/*"):
            return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
        del store.uploads[session]
        return self.commit(name, content)

    def commit(self, name, content):
        if (store := self.server).before_commit(name):
            return failure(400, "The upload was lost.")
        if self.query.get("ifGenerationMatch") == "0" and name in store.objects:
            return failure(412, "It exists.")
        store.objects[name], store.times[name] = bytes(content), datetime.datetime.now(datetime.UTC)
        return 200, self.facts(name, content), {}

    def listing(self):
        prefix, items, folders = self.query.get("prefix", ""), [], set()
        most, page = min(self.server.page, int(self.query.get("maxResults", 1000))), {}
        for name, content in sorted(self.server.objects.copy().items()):
            if name.startswith(prefix) and name >= self.query.get("pageToken", ""):
                if len(items) == most:
                    page["nextPageToken"] = name
                    break
                first, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and self.query.get("delimiter"):
                    folders.add(f"{prefix}{first}/")
                else:
                    items.append(self.facts(name, content))
        return page | {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def facts(self, name, content):
        time = self.server.times.get(name, datetime.datetime(2026, 1, 1))
        updated = time.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"bucket": "runs", "name": name, "size": str(len(content)), "updated": updated}

    def log_message(self, *_):
        pass


def failure(status, message):
    return status, {"error": {"code": status, "message": message}}, {}


@contextlib.contextmanager
def serving_bucket(monkeypatch):
    """Yield the store behind `BUCKET`, for this process and those that it starts."""
    with Store() as store:
        address = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{store.server_port}"}
        for name, value in (OFFLINE | address).items():
            monkeypatch.setenv(name, value)
        # fsspec read the environment when it was imported.
        monkeypatch.setitem(fsspec.config.conf, "gcs", {"token": "anon"})
        threading.Thread(target=store.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield store
        finally:
            store.shutdown()
            for connection in store.connections:  # gcsfs keeps them for its next request.
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
