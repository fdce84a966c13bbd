import os

import pytest

from knowe_jax.storage.files import atomic_file


@pytest.mark.parametrize("letter", ["a", "я"])
@pytest.mark.parametrize("spare", [0, 8, 9, 200])
def test_any_name_that_the_file_system_allows_can_be_written(tmp_path, letter, spare):
    path = tmp_path / (
        letter * ((os.pathconf(tmp_path, "PC_NAME_MAX") - spare) // len(letter.encode()))
    )
    scratch = []
    for content in (b"old", b"new"):
        with atomic_file(path) as file:
            file.write(content)
            scratch.append(file.name)
    assert [*tmp_path.iterdir()] == [path] and path.read_bytes() == b"new"
    assert str(scratch[0]) == str(scratch[1])  # So what a kill leaves does not pile up.
