"""`Classifier`: make it, teach it, rearrange it, and ask it."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, final

import numpy as np

from knowe_jax.classifier.answers.asking import Question, require_answers
from knowe_jax.classifier.answers.counting.counter import Counter, Shapes
from knowe_jax.classifier.answers.counting.results import Count
from knowe_jax.classifier.answers.discovery import Discovery, discovered
from knowe_jax.classifier.answers.estimate import Estimate, estimated
from knowe_jax.classifier.answers.evaluating import evaluated
from knowe_jax.classifier.answers.evaluation import Evaluation
from knowe_jax.classifier.answers.explaining import Explanation, explanations
from knowe_jax.classifier.answers.objects.drawing import Album
from knowe_jax.classifier.answers.objects.finding import finder_of
from knowe_jax.classifier.answers.objects.found import Sighting
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.results.lists import FoundObjects, Predictions
from knowe_jax.classifier.answers.suggesting import Suggestion, suggested
from knowe_jax.classifier.archives import portable
from knowe_jax.classifier.archives.cluster import connected
from knowe_jax.classifier.archives.job import Archived, Paths, answer_archive
from knowe_jax.classifier.embedding.batch import own_range
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.embedding.texts import READER, require_reader
from knowe_jax.classifier.inputs import Boxes, Images, Labels, NameList, gather, gather_to_search
from knowe_jax.classifier.lessons import pooling, rearranging, teaching
from knowe_jax.classifier.lessons.first import embedder_for
from knowe_jax.classifier.lessons.plan import Plan, planned, planned_top_level
from knowe_jax.classifier.lessons.two_levels import child_counts
from knowe_jax.classifier.lessons.words import in_words
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.head import TREE, HeadChoice
from knowe_jax.classifier.state.names import Name
from knowe_jax.classifier.state.state import State, class_counts
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.folder import read_model, read_revision, write_model
from knowe_jax.classifier.store.history import Change
from knowe_jax.classifier.store.model_file import holds_model, require_model
from knowe_jax.data.photos.videos.footage import VideoSource
from knowe_jax.errors import InputError, UnreadablePhoto, all_readable
from knowe_jax.heads.head import Head
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import locked
from knowe_jax.storage.paths import user_path

DEFAULT_ENCODER = "dinov2-small"


@final
@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """An image classifier and detector. It is immutable: each change returns a new one.

    Make one with `new`, `fit` or `load`. Bad input raises `InputError`, and warnings go to the
    logger `knowe_jax`.

    `images` may be the path of a file, a folder, a zip or a manifest; a manifest's DataFrame; a
    file's bytes; an open file; a PIL image; an array of pixels; or a list of these. Floats of shape
    [dim] or [n, dim] are taken as embeddings, and a model made from them needs no encoder.

    Without `labels`, labels come from the folders or the manifest. A label is a path, such as
    `"Fruit/Apple"` or `("Fruit", "Apple")`. For a known class, any unique ending will do.

    Examples:
        >>> shop = Classifier.new(np.eye(4)[:3], ["juice/orange", "juice/apple", "milk"])
        >>> shop = shop.teach(np.eye(4)[3:], ["soya"]).move("soya", "milk/")
        >>> [answer.lineage for answer in shop.predict(np.eye(4)[[0, 3]])]
        [('juice', 'orange'), ('milk', 'soya')]
    """

    _contents: Contents
    _revisions: frozenset[str]  # The revisions that this one may replace on the disk.
    # What it or a relative last saw in each folder. After an undo there, an old revision is news.
    _seen: dict[Path, str] = field(default_factory=dict)
    _notes: tuple[Note, ...] = ()
    _shared: Embedder | None = None  # A server's, for one request.

    @classmethod
    def new(
        cls,
        images: Images | None = None,
        labels: Labels | None = None,
        *,
        boxes: Boxes | None = None,
        names: NameList | None = None,
        normal: bool = False,
        encoder: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        mirror: bool = False,
        texture: bool = True,
        force: bool = False,
        skip_unreadable: bool = False,
    ) -> Self:
        """Make a model from photos, class names or both. Its classes may form a tree of any depth.

        Args:
            boxes: the objects of one photo, each as [left, top, right, bottom] in pixels of the
                upright photo. `labels` then has one label for each box, or `None` for a box with no
                object. `[]` marks a photo with no objects. For many photos, use a manifest.
            names: classes to learn from their names, with or without photos: a file that lists
                them, a list of labels, or a mapping from labels to descriptions.
            normal: the photos show defect-free parts, so that `find` detects anomalies. Each class
                is a product, and a plain folder of photos is one product of the folder's name.
            encoder: a published encoder's name, a folder of weights, or the output folder of
                `knowe run`, or two of these joined by `+`. By default `siglip2-base`, and none for
                embeddings without `names`.
            image_size: the encoder's input resolution. By default 308 for photos under
                `dinov2-small`, and otherwise the encoder's own.
            mirror: average each photo's features with its mirror image's, at twice the cost.
            texture: add features from a middle layer of SigLIP or DINOv2. If embeddings are given
                in place of photos, their number of dimensions decides this.
            force: accept names that differ only by case or punctuation.
            skip_unreadable: warn of photos that cannot be read, instead of raising.
        """
        plan = planned(None, images, labels, boxes, names, force=force, normal=normal)
        default = READER if plan.listed or plan.samples[0].has_pixels else None
        embedder = embedder_for(plan, encoder or default, image_size, mirror, texture)
        if plan.listed:
            require_reader(embedder.encoder)
        return cls._first("new", HeadChoice.given(TREE), plan, embedder, skip_unreadable)

    @classmethod
    def fit(
        cls,
        images: Images,
        labels: Labels | None = None,
        *,
        encoder: str | os.PathLike[str] | None = None,
        head: str | Head = TREE,
        image_size: int | None = None,
        mirror: bool = False,
        texture: bool = True,
        children: Mapping[str, int] | None = None,
        skip_unreadable: bool = False,
    ) -> Self:
        """Make a model of only the top-level classes, as the paper does.

        Arguments are as for `new`, but a string label is one name, even with slashes. The default
        encoder is `dinov2-small`, and only the head `tree` uses texture features.

        Args:
            head: the classifier on top of the encoder: a name, `FILE.py:NAME` or a `Head`.
            children: for `parent-first-closed`, how many children each parent has in all. By
                default they are counted from the labels.
        """
        choice = HeadChoice.given(head)
        plan, whole = planned_top_level(images, labels)
        counts = child_counts(whole, children) if choice.head.reads_child_counts else {}
        default = DEFAULT_ENCODER if plan.samples[0].has_pixels else None
        embedder = embedder_for(
            plan, encoder or default, image_size, mirror, texture and choice.is_tree
        )
        return cls._first("fit", choice, plan, embedder, skip_unreadable, counts)

    def teach(
        self,
        images: Images | None = None,
        labels: Labels | None = None,
        *,
        boxes: Boxes | None = None,
        names: NameList | None = None,
        normal: bool = False,
        under: Name | None = None,
        add: bool = True,
        replace_boxes: bool = False,
        restore: Collection[Name] = (),
        force: bool = False,
        skip_unreadable: bool = False,
        cluster: str | None = None,
    ) -> Self:
        """Add classes anywhere in the tree, or add photos to known classes.

        A photo that was taught before is skipped or, if its label has changed, moved. The new
        model's `notes` report both, and any likely mistakes, which are also logged as warnings.
        `boxes`, `names` and `normal` are as for `new`. Listing a known class in `names` replaces
        its text prompt.

        Args:
            under: the parent of the given labels. Photos without a label join this class.
            add: keep a known class's earlier photos. `False` drops them, as `--replace` does.
            replace_boxes: drop the earlier boxes of each photo that is given with boxes.
            restore: moved or forgotten classes to teach under their old paths again. Otherwise a
                moved class's folder teaches its new path, and a forgotten class's is skipped.
            force: accept a new name that looks like a typo of a known one.
            cluster: the address of a Ray cluster, whose workers read and embed the photos.

        Examples:
            To teach one photo with an apple, and with a box that holds no object:
            `model.teach("tray.jpg", ["Apple", None], boxes=[[40, 12, 180, 150], [0, 0, 30, 30]])`
        """
        if names is not None:
            require_reader(self._contents.encoder)
            self._contents.choice.require_tree("learn from names")
        plan = planned(self._state, images, labels, boxes, names, under, restore, force, normal)
        if replace_boxes:
            plan = replace(plan, samples=[x._replace(replaces_boxes=True) for x in plan.samples])
        with contextlib.ExitStack() as stack:
            embedder = self._embedder
            if cluster is not None:
                workers = stack.enter_context(connected(cluster, portable.of_classifier(self)))
                embedder = replace(embedder, workers=workers)
            outcome = teaching.taught(self._contents, plan, embedder, skip_unreadable, add)
        return self._with(*outcome)

    def pooled(self, other: "Classifier | str | os.PathLike[str]", *, force: bool = False) -> Self:
        """Merge in the classes and photos of another model, which needs the same encoder.

        `other` is a model or its folder. `force` is as for `teach`.
        """
        model = other if isinstance(other, Classifier) else self.load(other)
        return self._with(*pooling.pooled(self._contents, model._contents, force))

    def move(self, old: Name, new: Name, merge: bool = False, *, force: bool = False) -> Self:
        """Rename or move a class and its descendants, as `mv` does. It needs no photos.

        If `new` is a known class, `old` goes inside it or, with `merge`, becomes one with it.
        `force` is as for `teach`.
        """
        return self._with(*rearranging.moved(self._contents, old, new, merge, force))

    def forget(self, name: Name) -> Self:
        """Remove a class and its descendants."""
        return self._with(*rearranging.forgotten(self._contents, name))

    def forget_photos(self, images: Images, *, skip_unreadable: bool = False) -> Self:
        """Unlearn training photos, whatever their classes. A class left empty is removed."""
        samples = gather(images, takes_videos=True)
        return self._with(
            *teaching.taken_back(self._contents, samples, self._embedder, skip_unreadable)
        )

    def forget_history(self) -> Self:
        """Erase the history of `undo` and `redo`, and the names of former classes."""
        return self._with(self._contents.without_history())

    def undo(self) -> Self:
        """Return the classifier exactly as it was before the last change."""
        return self._with(self._contents.undone())

    def redo(self) -> Self:
        """Return the classifier exactly as it was before the last `undo`."""
        return self._with(self._contents.redone())

    def predict(
        self,
        images: Images,
        *,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Predictions:
        """Return for each image the deepest class that the evidence supports, and runners-up.

        Args:
            top: how many classes each prediction lists.
            caution: added to the log odds of "kind unknown". Above zero, the answer is more often a
                parent class, and below zero more often one of its children.
            complete: every class has been taught, so answer only with classes without children.
            within: choose only among this class and its descendants.
            min_confidence: below this, fall back to the nearest ancestor whose whole branch reaches
                it. If none does, the answer is marked `unsure`.
        """
        question = Question.of(self._contents, top, caution, complete, within, min_confidence)
        answers = question.about(samples := gather(images, takes_videos=True), self._embedder)
        return Predictions.of(all_readable(answers), samples, self._contents)

    def predict_each(
        self,
        images: Images,
        *,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Iterator[Prediction | UnreadablePhoto]:
        """Like `predict`, but yields answers as they come, and yields errors without raising."""
        question = Question.of(self._contents, top, caution, complete, within, min_confidence)
        return question.about(gather(images, takes_videos=True), self._embedder)

    def predict_archive(
        self,
        paths: Paths,
        out: str | os.PathLike[str],
        *,
        cluster: str | None = None,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Archived:
        """Write the answers of `predict` as Parquet, for any number of photos.

        A second call with the same `out` answers only the photos that have no row there yet.

        Args:
            paths: photos, folders, zips or manifests, on a disk or in a gs:// or s3:// bucket.
            out: a folder for the parts, on a disk or in a bucket.
            cluster: the address of a Ray cluster to do the work, as `auto` or `HOST:PORT`.
        """
        options = self._asking(top, caution, complete, within, min_confidence)
        return answer_archive("predict", portable.of_classifier(self), paths, out, cluster, options)

    def explain(self, images: Images, **options: Any) -> list[Explanation]:
        """Return a saliency map for each image. The options are those of `explain_each`."""
        return all_readable(self.explain_each(images, **options))

    def explain_each(
        self,
        images: Images,
        *,
        draw: str | os.PathLike[str] | None = None,
        top: int = 3,
        **options: Any,
    ) -> Iterator[Explanation | UnreadablePhoto]:
        """Yield each answer with a map of the regions that favour it over the runner-up.

        `draw` is a folder for the heat maps, and the other options are those of `predict`.
        """
        question = Question.of(self._contents, top, **options)
        folder = None if draw is None else user_path(draw)
        return explanations(question, gather(images, takes_videos=True), self._embedder, folder)

    def find(
        self,
        images: Images,
        *,
        words: str | None = None,
        min_objectness: float | None = None,
        draw: str | os.PathLike[str] | None = None,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> FoundObjects:
        """Detect the objects in photos or videos, and classify each as `predict` does.

        Args:
            words: a text prompt, such as "bottle, can". By default it finds objects like the taught
                boxes, and anomalies. A model with neither uses its class names as the prompt.
            min_objectness: the lowest detection score to keep, in place of the model's threshold.
            draw: a folder for copies of the photos with their boxes.
        """
        sightings = self.find_each(
            samples := gather_to_search(images),
            words=words,
            min_objectness=min_objectness,
            draw=draw,
            top=top,
            caution=caution,
            complete=complete,
            within=within,
            min_confidence=min_confidence,
        )
        return FoundObjects.of(all_readable(sightings), samples, self._contents)

    def find_each(
        self,
        images: Images,
        *,
        words: str | None = None,
        min_objectness: float | None = None,
        draw: str | os.PathLike[str] | None = None,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Iterator[Sighting | UnreadablePhoto]:
        """Like `find`, but yields each photo's objects as they come, and errors without raising."""
        question = Question.of(self._contents, top, caution, complete, within, min_confidence)
        samples = gather_to_search(images)
        album = None if draw is None else Album(user_path(draw), samples, self._state.column_of)
        return finder_of(question, self._embedder, words, min_objectness).sightings(samples, album)

    def find_archive(
        self,
        paths: Paths,
        out: str | os.PathLike[str],
        *,
        cluster: str | None = None,
        words: str | None = None,
        min_objectness: float | None = None,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Archived:
        """Write the objects of `find` as `predict_archive` writes answers.

        A photo without objects has one row, with nothing but its path.
        """
        options = self._asking(top, caution, complete, within, min_confidence)
        options |= {"words": words, "min_objectness": min_objectness}
        return answer_archive("find", portable.of_classifier(self), paths, out, cluster, options)

    def count(self, source: VideoSource, **options: Any) -> Count:
        """Track the objects of a video, and count each once. It takes `count_each`'s options.

        Examples:
            `model.count("cars.mp4", lines=[[(0, 216), (768, 216)]]).totals.lines[1, "up"]`
        """
        return self.count_each(source, **options).whole()

    def count_each(
        self,
        source: VideoSource,
        *,
        lines: Shapes = (),
        zones: Shapes = (),
        draw: str | os.PathLike[str] | None = None,
        words: str | None = None,
        min_objectness: float | None = None,
        top: int = 3,
        caution: float = 0.0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0.0,
    ) -> Counter:
        """Return an iterable of each `Event` as it happens, and of each `Track` as it ends.

        Objects are detected as by `find`. The iterable's `totals` count the tracks that have ended,
        and its `stop()` ends the video from any thread.

        Args:
            source: a video's path or open file, an RTSP or HTTP address, or a camera's number.
            lines: segments, each as two points or as [x, y, x, y], in pixels of the upright frame.
            zones: polygons, given in the same way.
            draw: an MP4 file to write, with boxes, trails and running totals.
        """
        question = Question.of(self._contents, top, caution, complete, within, min_confidence)
        finder = functools.partial(finder_of, question, self._embedder, words, min_objectness)
        return Counter(finder, source, lines, zones, draw)

    def evaluate(
        self,
        images: Images,
        labels: Labels | None = None,
        *,
        caution: float = 0.0,
        complete: bool = False,
        skip_unreadable: bool = False,
        report: str | os.PathLike[str] | None = None,
    ) -> Evaluation:
        """Score the model on labelled photos.

        Training photos are scored separately. `report` is an HTML file to write, which shows
        the mistakes.
        """
        question = Question.of(self._contents, 1, caution, complete)
        page = None if report is None else user_path(report)
        return evaluated(question, images, labels, self._embedder, skip_unreadable, page)

    def estimate(self) -> Estimate:
        """Estimate each class's accuracy from the model's own statistics, with no test photos.

        It holds for photos like the training photos. Those of another day or camera will do worse.
        """
        return estimated(self._contents)

    def discover(self, images: Images) -> Discovery:
        """Cluster the images that show no known class, as candidates for new classes."""
        return discovered(gather(images), self._contents, self._embedder)

    def suggest(self, images: Images, count: int) -> list[Suggestion]:
        """Choose `count` images to label next, the best first. Each has a `row` and a `path`."""
        return suggested(gather(images), count, self._contents, self._embedder)

    def export(self, path: str | os.PathLike[str], *, int8: bool = False) -> None:
        """Write the whole model as one ONNX file. `int8` makes it smaller and faster."""
        from knowe_jax.classifier.answers.exporting import export_model

        export_model(self._contents, user_path(path), int8=int8)

    def embed(self, images: Images) -> np.ndarray:
        """Return the embeddings [n, dim] of images, which can be given in their place."""
        samples = gather(images)
        return np.stack(
            all_readable(self._embedder.each(samples, self._state.scale or own_range(samples)))
        )

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """Each top-level class with its children. `photo_counts` has every level."""
        children: dict[str, list[str]] = {}
        for label in sorted(self._state.column_of):
            children.setdefault(label.coarse, []).extend(label[1:] if len(label) == 2 else ())
        return {name: tuple(names) for name, names in children.items()}

    @property
    def photo_counts(self) -> dict[tuple[str, ...], int | None]:
        """Each class's path, and its number of photos, without those of its descendants.

        The number is `None` for a class that a model of format 1 learned.
        """
        return {tuple(label): count for label, count in self._state.photo_counts().items()}

    @property
    def reads_names(self) -> bool:
        """Whether it can be taught from `names`."""
        return self._contents.reads_names

    @property
    def boxed_photos(self) -> int:
        """How many photos have trained the detector."""
        return len(self._state.scenes.photos)

    @property
    def normal_photos(self) -> dict[tuple[str, ...], int]:
        """How many normal photos each product has."""
        return {tuple(label): count for label, count in sorted(self._state.normals.counts.items())}

    @property
    def named(self) -> frozenset[tuple[str, ...]]:
        """The paths of the classes that have a text prompt."""
        return frozenset(map(tuple, self._state.named))

    @property
    def history(self) -> tuple[Change, ...]:
        """The changes that made this model, the oldest first."""
        return self._contents.history.changes

    @property
    def next_undo(self) -> Change | None:
        """The change that `undo` would revert, if any."""
        return self.history[-1] if self._contents.history.back else None

    @property
    def next_redo(self) -> Change | None:
        """The change that `redo` would make again."""
        return next(reversed(self._contents.history.undone), None)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The messages and warnings of the change that returned this classifier."""
        return self._notes

    @property
    def head(self) -> str:
        """The name of the head, such as `tree`."""
        return self._contents.choice.name

    @property
    def encoder(self) -> str | None:
        """A description of the encoder, or `None` for a model of embeddings."""
        return None if self._contents.encoder is None else str(self._contents.encoder)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model, atomically.

        A model in `folder` is replaced only if this one was derived from it, or with `overwrite`.
        So what someone else taught, forgot or undid meanwhile is never lost unnoticed.
        """
        path = user_path(folder)
        with locked(path, wait=True):
            if not overwrite and holds_model(path) and not self._may_replace(path):
                raise InputError(
                    f"{path} holds another model, or was changed after this one was loaded. "
                    "Save to another folder, or overwrite it."
                )
            self._write(path)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, head: str | Head | None = None) -> Self:
        """Open a model. That imports no code, so a custom `head` must be given again."""
        contents = read_model(user_path(folder))
        contents = replace(contents, choice=contents.choice.confirmed_by(head))
        revision = contents.revision
        return cls(contents, frozenset([revision]), {user_path(folder).resolve(): revision})

    @classmethod
    def update(
        cls,
        folder: str | os.PathLike[str],
        change: Callable[[Self], Self],
        *,
        head: str | Head | None = None,
    ) -> Self:
        """Load, `change` and save a model while other writers wait. Returns the new model."""
        path = user_path(folder)
        require_model(path)
        with locked(path, wait=True):
            changed = change(stored := cls.load(path, head=head))
            if changed._contents is not stored._contents:
                changed._write(path)
        return changed

    def __repr__(self) -> str:
        return f"<Classifier: {class_counts(self._state.column_of)}, {self.head}, {self.encoder}>"

    @classmethod
    def _first(
        cls,
        action: str,
        choice: HeadChoice,
        plan: Plan,
        embedder: Embedder,
        skip_unreadable: bool,
        children: Mapping[str, int] | None = None,
    ) -> Self:
        empty = Contents(choice, embedder.dim, embedder.encoder, choice.empty_state(embedder.dim))
        outcome = teaching.taught(empty, plan, embedder, skip_unreadable, True, action, children)
        return cls(empty, frozenset())._with(*outcome)

    @property
    def _state(self) -> State:
        return self._contents.state

    @property
    def _embedder(self) -> Embedder:
        return self._shared or Embedder(self._contents.encoder, self._contents.dim)

    def _asking(self, *options: Any) -> dict[str, Any]:
        """Check the options of `Question.of` before a long listing, and return them by name."""
        Question.of(self._contents, *options)
        self._embedder.require_encoder()
        names = "top", "caution", "complete", "within", "min_confidence"
        return dict(zip(names, options, strict=True))

    def _may_replace(self, folder: Path) -> bool:
        stored = read_revision(folder)
        is_as_seen = self._seen.get(folder.resolve(), stored) == stored
        return stored == self._contents.revision or (is_as_seen and stored in self._revisions)

    def _write(self, folder: Path) -> None:
        require_answers(self._contents)
        write_model(folder, self._contents)
        self._seen[folder.resolve()] = self._contents.revision

    def _with(self, contents: Contents, notes: Sequence[Note] = ()) -> Self:
        for doubt in in_words(note for note in notes if note.is_doubt):
            log.warning("%s", doubt)
        return type(self)(contents, self._revisions | {contents.revision}, self._seen, (*notes,))
