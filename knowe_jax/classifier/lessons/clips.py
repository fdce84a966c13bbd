"""The frames that a video has of one class are one photo together, whichever lessons brought them.

The ledger knows a frame by its video's digest and its time. So while the video is at hand, all that
was taught of it can be found and weighed anew.
"""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.cropping import crops_of
from knowe_jax.classifier.embedding.digests import of_bytes
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.lessons.comparing import Update
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.ledger import places_in
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.crops import Recent, Whole
from knowe_jax.data.photos.videos.clips import Clip, VideoFrame
from knowe_jax.taxonomy import Label


def with_taught_frames(samples: Sequence[Sample], state: State, adds: bool) -> Sequence[Sample]:
    """Have each whole video stand for its taught frames, whatever `--every` says now.

    With `adds` it keeps its own too. Without, those with boxes count as taught as well.
    """
    files = {*state.ledger.files.tolist(), *(() if adds else state.scenes.by_file)}
    clips = {x.clip for x in samples if x.clip and x.clip.is_whole}
    taught = {clip: times for clip in clips if (times := [*_taught_times(clip, files)])}
    if not taught:
        return samples
    found = []
    for sample in samples:
        if not isinstance(frame := sample.content, VideoFrame) or frame.clip not in taught:
            found.append(sample)
        elif not frame.number:
            times = sorted({*taught[frame.clip], *(frame.clip.times if adds else ())})
            found += [sample._replace(content=x) for x in frame.clip.frames_at(times)]
    return found


def reweighed(update: Update, state: State, embedder: Embedder) -> Update:
    """Take out and add again what stays of a video in the classes that gain or lose some of it."""
    clips, classes = dict[bytes, Clip](), collections.defaultdict[bytes, set[Label]](set)
    left = state.classes_at(state.ledger.columns[update.entries])
    for batch, labels in ((update.added, update.added.labels), (update.leaving, left)):
        for sample, label in zip(batch.samples, labels, strict=True):
            if (clip := sample.clip) and label in state.column_of and label not in update.replaced:
                clips[clip.digest] = clip
                classes[clip.digest].add(label)
    if not clips:
        return update
    samples, entries = list[Sample](), list[int]()
    staying = np.delete(np.arange(len(state.ledger.files)), update.entries)
    for digest, clip in clips.items():
        taught = Batch.of([*_taught_parts(clip, state)], state)
        places = places_in(taught.files, state.ledger.files[staying])
        for place, entry in sorted(zip(places[places >= 0], staying[places >= 0], strict=True)):
            if (label := state.columns[state.ledger.columns[entry]]) and label in classes[digest]:
                samples.append(taught.samples[place]._replace(label=label, number=len(entries)))
                entries.append(entry)
    again = embedder.embedded(Batch.of(samples, state), skip_unreadable=True)
    readable = np.array([entries[sample.number] for sample in again.samples], int)
    leaving, added = update.leaving.plus(again), update.added.plus(again)
    return replace(update, entries=np.r_[update.entries, readable], leaving=leaving, added=added)


def shares(batch: Batch) -> np.ndarray:
    """Return [n]: the most that each sample may count for."""
    keys = [
        (x.content.clip.digest, x.label) if isinstance(x.content, VideoFrame) else None
        for x in batch.samples
    ]
    counts = collections.Counter(keys)
    return np.array([1 / counts[key] if key else 1 for key in keys], np.float32)


def _taught_times(clip: Clip, files: set[int]) -> Iterator[float]:
    if files and not clip.fault:
        yield from (x for x in clip.all_times if of_bytes(clip.identity(x)) in files)


def _taught_parts(clip: Clip, state: State) -> Iterator[Sample]:
    """Yield the frames and the crops that the model may have of a video, in order."""
    scenes, recent = state.scenes, Recent()
    for frame in clip.frames_at(
        [*_taught_times(clip, {*state.ledger.files.tolist(), *scenes.by_file})]
    ):
        yield Sample(frame, 0)
        if photo := scenes.by_file.get(of_bytes(frame.identity())):
            yield from crops_of(Whole(frame, str(frame), recent), scenes.photos[photo].boxes)
