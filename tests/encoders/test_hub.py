"""Downloads that fail, and their remedies, against a stand-in for the Hub on loopback."""

import hashlib
import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants, file_download
from support import write_photos

COMMIT = "1" * 40
NEW = ("new", "photos", "--model=shop", "--encoder=a/b")
PREDICT = ("predict", "photos", "--model=shop")


class Hub(http.server.BaseHTTPRequestHandler):
    """Offers `server.folder` as a/b. `server.refusals` has a status and headers for each token."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        path, content = self.server.folder / self.path.rpartition("/")[2], b""
        if token in self.server.refusals:
            status, headers = self.server.refusals[token]
        elif path.is_file():
            content = path.read_bytes()
            status = 200
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}
        else:
            status, headers = 404, {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(knowe, tiny_siglip, tmp_path, monkeypatch):
    """The server, and a client with an empty cache that is not logged in."""
    write_photos(Path("photos"), count=1)
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("TRANSFORMERS_OFFLINE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.refusals = tiny_siglip, {}
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "first"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setattr(file_download, name, value, raising=False)  # 0.x has copies.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_gated_model_needs_its_terms_accepted_and_a_login(hub, knowe, tmp_path, monkeypatch):
    gated = {"X-Error-Code": "GatedRepo"}
    hub.refusals = {"": (401, gated), "not-accepted": (403, gated)}
    words = (f"Accept its terms at {constants.ENDPOINT}/a/b.", "`hf auth login`", "HF_TOKEN")
    knowe(*NEW).refused(*words)
    monkeypatch.setenv("HF_TOKEN", "not-accepted")
    knowe(*NEW).refused(*words)
    monkeypatch.setenv("HF_TOKEN", "accepted")
    assert knowe(*NEW).status == 0

    monkeypatch.delenv("HF_TOKEN")  # The model goes to someone else.
    shutil.rmtree("first")
    knowe(*PREDICT).refused(*words)
    (tmp_path / "token").write_text("accepted")  # As the login does.
    assert knowe(*PREDICT).status == 0


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (401, {"X-Error-Code": "RepoNotFound"}),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}),
        (403, {"X-Error-Message": "This token may not read gated repositories"}),
        (404, {"X-Error-Code": "RevisionNotFound"}),
    ],
)
def test_a_refusal_is_not_blamed_on_the_connection(hub, knowe, status, headers):
    hub.refusals[""] = status, headers
    outcome = knowe(*NEW)
    outcome.refused(f"({status})", "Check the name", "`hf auth login`")
    assert "connection" not in outcome.err


@pytest.mark.parametrize("switch", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", None])
def test_the_remedy_for_a_copied_model_with_no_network_works(
    hub, knowe, tmp_path, monkeypatch, switch
):
    assert knowe(*NEW).status == 0
    answers, cache = knowe(*PREDICT).out, tmp_path / "second machine" / "hub"
    # The client keeps a large file outside its repository's folder, if it comes through Xet.
    blob = Path("first/models--a--b/snapshots", COMMIT, "model.safetensors").resolve()
    blob.rename("first/shared")
    blob.symlink_to("../../shared")

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    hub.refusals[""] = 200, {}  # Such as the login page of a hotel's network.
    if switch:
        monkeypatch.setenv(switch, "1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    outcome = knowe(*PREDICT)
    outcome.refused(f"{switch} is set" if switch else "Check the connection", "models--a--b")
    assert "delete" not in outcome.err

    shutil.copytree("first/models--a--b", cache / "models--a--b", symlinks=True)
    knowe(*PREDICT).refused(f"First delete {cache / 'models--a--b'}")
    shutil.rmtree(cache.parent)

    (command,) = re.findall(r"`(.*?)`", outcome.err)
    subprocess.run(command, shell=True, cwd="first", check=True)
    shutil.rmtree("first")
    assert answers and knowe(*PREDICT).out == answers
    assert knowe("teach", "photos", "--model=shop").status == 0
    assert knowe(*NEW, "--overwrite").status == 0


def test_a_cache_that_cannot_be_written_is_named(hub, homeless, knowe, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "~/.cache/huggingface/hub")
    knowe(*NEW).refused("no home folder", "Set HF_HOME")
    Path("file").touch()
    monkeypatch.setenv("HF_HUB_CACHE", "file/hub")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "file/hub")
    knowe(*NEW).refused("Cannot write to the Hub's cache, file/hub", "Set HF_HUB_CACHE")
    assert not Path("~").exists()
