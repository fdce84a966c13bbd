import pickle
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from knowe_jax.data.photos.files import Files

CONTENTS = [bytes([number]) * 100 for number in range(8)]


@pytest.fixture
def members(tmp_path):
    path, files = tmp_path / "photos.zip", Files()
    with zipfile.ZipFile(path, "w") as archive:
        for number, content in enumerate(CONTENTS):
            archive.writestr(f"Café/{number}.jpg", content)
    return [files.file(inner) for inner in files.below(path).files]


def test_threads_take_turns_in_a_zip(members, monkeypatch):
    """Only some releases of Python misread when they do not, so this looks at the turns."""
    opened, others_open, really_open = [], [], zipfile.ZipFile.open

    def open_slowly(archive, member):
        others_open.append(sum(not file.closed for file in opened))
        opened.append(file := really_open(archive, member))
        time.sleep(0.01)
        return file

    monkeypatch.setattr(zipfile.ZipFile, "open", open_slowly)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda member: member.read(), members)) == CONTENTS
    assert others_open == [0] * len(members)


def test_a_decoding_process_opens_the_zip_once_for_itself(members):
    sent = pickle.loads(pickle.dumps(members))
    assert [member.read() for member in sent] == CONTENTS
    assert len({id(member.archive) for member in sent}) == 1
