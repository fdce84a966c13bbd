import pytest
from object_store import serving_bucket
from support import picture, touch, write_photos, write_video

from knowe_jax import Classifier


@pytest.fixture
def store(monkeypatch):
    with serving_bucket(monkeypatch) as store:
        store.page = 7
        yield store


@pytest.fixture(scope="session")
def shop(tmp_path_factory, tiny_encoder):
    """The folder of a model. Tests do not change it."""
    folder = tmp_path_factory.mktemp("shop")
    Classifier.new(write_photos(folder / "photos"), encoder=tiny_encoder).save(folder / "model")
    return folder / "model"


@pytest.fixture
def pile(knowe, tmp_path):
    """An untidy folder. `predict` gives it 19 rows, of which two are unreadable."""
    write_photos(root := tmp_path / "pile", seed=1)
    touch(root, "notes.txt juice/.DS_Store juice/orange/0.CR2 lone.CR2 empty.jpg songs.tar")
    picture(0).save(root / "no ending", "PNG")
    picture(1).save(root / "çà #1 [a]?.jpg")
    touch(root, ".hidden/1.jpg old/1.jpg")
    write_video(root / "clip.mp4", [picture(x) for x in range(9)])
    write_video(root / "milk/oat/1.mov", [picture(0)] * 2)
    return root
