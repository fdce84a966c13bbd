import os
import subprocess
import sys
from pathlib import Path

from support import ROOT, write_photos

from knowe_jax.storage.paths import user_path


def test_a_path_in_the_missing_home_is_refused(homeless, knowe, tiny_encoder):
    photos = write_photos(Path("photos"), count=1)
    knowe("new", photos, "--model=~/shop", "--encoder", tiny_encoder).refused("no home", "~/shop")
    assert not Path("~").exists()
    assert user_path("~$notes.docx") == Path("~$notes.docx")


def test_the_cache_of_compilations_and_matplotlib_do_without_a_home(tmp_path):
    """In a new process, since libraries look for the home as they are imported."""
    code = (
        "import pwd; pwd.getpwuid = {}.__getitem__;"
        "from knowe_jax.storage.cache import keep_compilations; keep_compilations();"
        "import matplotlib; matplotlib.get_cachedir()"
    )
    bare = {"PYTHONPATH": str(ROOT), "PATH": os.defpath}
    subprocess.run([sys.executable, "-c", code], env=bare, cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
