import shutil

import numpy as np
import pytest
from support import frame, picture, png

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.photos.pictures.resizing import as_pixels
from knowe_jax.data.sources.photo_folders import load_photo_folders


@pytest.mark.parametrize("is_zipped", [False, True])
def test_deep_photos_share_a_range_that_cached_work_is_filed_under(tmp_path, is_zipped):
    root, dark = tmp_path / "data", frame(0, 0, 1000)[:, :24]

    def load(train, test):
        for split, content in (("train", train), ("test", test)):
            (root / split / "a/b").mkdir(parents=True, exist_ok=True)
            (root / split / "a/b/1.png").write_bytes(content)
        path = shutil.make_archive(root, "zip", root) if is_zipped else root
        return load_photo_folders(DataSettings(path=str(path))).train

    narrow, wide = (load(png(dark), png(x)) for x in (dark[::-1], 4 * dark))
    for split, bits in ((narrow, 2), (wide, 4)):
        np.testing.assert_array_equal(as_pixels(split.inputs, 24).rows[0, ..., 0], dark >> bits)
    assert narrow.fingerprint != wide.fingerprint
    picture(0).save(tmp_path / "plain.png")
    plain = (tmp_path / "plain.png").read_bytes()
    assert load(plain, png(dark)).fingerprint == load(plain, png(4 * dark)).fingerprint
