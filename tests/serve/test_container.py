"""The commands of the Dockerfile, outside a container."""

import json
import re
import socket
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
HEALTH_CHECK, COMMAND = map(json.loads, re.findall(r"CMD (\[.*\])", DOCKERFILE))


def test_it_does_not_start_without_a_token(knowe, monkeypatch):
    monkeypatch.delenv("KNOWE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It would listen."))
    knowe(*COMMAND).refused("KNOWE_TOKEN")


def test_the_health_check_passes_only_while_the_server_is_well(serve, monkeypatch):
    server = serve(token="a-token-for-the-tests")
    program = HEALTH_CHECK[-1].replace("8000", server.address.rpartition(":")[2])
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    monkeypatch.setattr(server.live, "current", lambda: 1 / 0)
    assert subprocess.run([sys.executable, "-c", program]).returncode == 1


def test_the_build_is_given_all_that_the_wheel_needs():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, wheel = config["project"], config["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], *project["license-files"]}
    given = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    assert {*given} == {*needed, project["readme"], "pyproject.toml"}
