import importlib.metadata
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement
from support import ROOT


def _needed_by(distribution):
    for wanted in map(Requirement, distribution.requires or ()):
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            yield (found := importlib.metadata.distribution(wanted.name))
            yield from _needed_by(found)


@pytest.fixture(scope="session")
def light_install(tmp_path_factory):
    """The light wheel, unpacked beside links to the packages that it declares, and to no others."""
    folder = tmp_path_factory.mktemp("light")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT / "light", check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(packages := folder / "packages")
    own = importlib.metadata.Distribution.at(next(packages.glob("*.dist-info")))
    tops = {x.parts[0]: needed for needed in _needed_by(own) for x in needed.files}
    for name in tops.keys() - {"..", "__pycache__"}:
        (packages / name).symlink_to(tops[name].locate_file(name))
    return own


@pytest.fixture
def light(light_install, tmp_path):
    """Run `knowe-light`, with an empty home and no other variable."""
    (command,) = light_install.entry_points
    program = f"import {command.module} as m; raise SystemExit(m.{command.attr}())"
    variables = {"HOME": tmp_path / "home", "PYTHONPATH": light_install.locate_file("")}

    def run(*arguments):
        line = [sys.executable, "-S", "-c", program, *arguments]
        return subprocess.run(line, cwd=tmp_path, env=variables, capture_output=True, text=True)

    (tmp_path / "home").mkdir()
    return run
