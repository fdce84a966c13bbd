"""A video stands for the frames that were taught too, whatever `--every` says now."""

import collections
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.inputs import Given
from knowe_jax.classifier.lessons.digests import of_bytes
from knowe_jax.data.photos.pictures.decoding import Picture
from knowe_jax.data.photos.videos import Clip, VideoFrame
from knowe_jax.taxonomy import Label


def as_taught(inputs: Given, files: np.ndarray, adds: bool) -> tuple[Given, Sequence[int]]:
    """Give each whole video those of its frames whose digests are in `files` [k], if any are.

    With `adds` it keeps its own too. Also return the row of `inputs` that each new row stands for.
    """
    frames = inputs.frames()
    clips = {x.clip: _taught(x.clip, files, adds) for x in frames if x and not x.number}
    if not any(clips.values()):
        return inputs, range(len(frames))
    rows: list[tuple[int, Picture]] = []
    for row, (item, frame) in enumerate(zip(inputs.items, frames, strict=True)):
        if not frame or not clips.get(frame.clip):
            rows.append((row, item))
        elif not frame.number:
            rows += [(row, own) for own in clips[frame.clip]]
    return replace(inputs, items=[x for _, x in rows]), [row for row, _ in rows]


def shares_of(inputs: Given, labels: Sequence[Label]) -> np.ndarray:
    """Return [n]: the frames that a video has of one class are one photo together."""
    keys = [x and (x.clip, label) for x, label in zip(inputs.frames(), labels, strict=True)]
    counts = collections.Counter(keys)
    return np.array([1 / counts[key] if key else 1 for key in keys], np.float32)


def _taught(clip: Clip, files: np.ndarray, adds: bool) -> list[VideoFrame]:
    if not clip.is_whole or clip.fault or not len(files):
        return []
    digests = np.array([of_bytes(clip.identity(x)) for x in clip.all_times], np.uint64)
    taught = np.array(clip.all_times)[np.isin(digests, files)].tolist()
    if not taught:
        return []
    return clip.frames_at(sorted({*taught, *clip.times}) if adds else taught)
