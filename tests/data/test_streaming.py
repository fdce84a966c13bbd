import dataclasses
import multiprocessing
import os
import signal

import numpy as np
import pytest
from PIL import Image

from knowe_jax import UnreadablePhoto
from knowe_jax.data.streaming import Stream, random_box


@pytest.fixture
def stream(tmp_path):
    """Red tells which image it is, and green where in it a crop lies."""
    paths = [tmp_path / f"{number}.png" for number in range(14)]
    for number, path in enumerate(paths):
        pixels = np.zeros((30, 40, 3), np.uint8)
        pixels[..., 0], pixels[..., 1] = number, 6 * np.arange(40)
        Image.fromarray(pixels).save(path)
    return Stream(np.array(paths, object), np.arange(14), size=4, side=8, min_area=0.2, seed=0)


def read(stream, start=0, stop=6, processes=0):
    with stream.batches(start, stop, processes) as batches:
        crops, labels = map(np.stack, zip(*batches, strict=True))
    np.testing.assert_array_equal(crops[:, :, 0, 0, 0, 0], labels)
    return crops


def test_each_epoch_is_a_new_order_without_repeats_and_with_two_views(stream):
    crops = read(stream)
    assert crops.shape == (6, 4, 2, 8, 8, 3)
    first, second = crops[:, :, 1, 0, 0, 0].reshape(2, 12).tolist()
    assert len(set(first)) == len(set(second)) == 12 and first != second
    assert np.any(crops[:, :, 0] != crops[:, :, 1], axis=(2, 3, 4)).all()


def test_it_resumes_at_any_step(stream):
    np.testing.assert_array_equal(read(stream, start=4), read(stream)[4:])
    assert not np.array_equal(read(dataclasses.replace(stream, seed=1)), read(stream))


def test_the_hosts_shares_make_up_one_hosts_batch(stream):
    shares = [read(dataclasses.replace(stream, share=(host, 2))) for host in range(2)]
    np.testing.assert_array_equal(np.concatenate(shares, axis=1), read(stream))


def test_worker_processes_give_the_same_batches_and_outlive_a_stop_signal(stream):
    others = set(multiprocessing.active_children())
    with stream.batches(1, 30, processes=2) as batches:
        crops = [next(batches)[0], next(batches)[0]]
        first, second = set(multiprocessing.active_children()) - others
        os.kill(first.pid, signal.SIGINT)
        os.kill(second.pid, signal.SIGTERM)
        crops += [own for own, _ in batches]
    np.testing.assert_array_equal(crops, read(stream, stop=30)[1:])
    assert not first.is_alive() and not second.is_alive()


def test_a_dataset_smaller_than_a_batch_repeats(stream):
    assert set(read(dataclasses.replace(stream, size=32), stop=1)[0, :, 0, 0, 0, 0]) == {*range(14)}


def test_an_unreadable_image_is_named(stream):
    stream.pictures[3].write_bytes(b"not an image")
    with pytest.raises(UnreadablePhoto, match=r"3\.png"):
        read(stream)


@pytest.mark.parametrize("size", [(50, 40), (500, 10), (1, 1)])
def test_boxes_fit_and_keep_to_the_allowed_shapes(size):
    random = np.random.default_rng(0)
    boxes = np.array([random_box(random, *size, 0.2) for _ in range(300)])
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    assert boxes.min() >= 0 and (boxes[:, 2:] <= size).all()
    assert (width / height).min() > 0.749 and (width / height).max() < 1.334
    if size == (50, 40):
        assert 0.199 < (width * height).min() / 2000 < 0.23
