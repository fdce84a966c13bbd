"""`Classifier`: make it, teach it, rearrange it, and ask it."""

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
    """An immutable classifier: each change returns a new one.

    Make one with `new`, `fit` or `load`. `images` may be a file, a folder, a zip, a manifest
    or its DataFrame, bytes, an open file, a PIL image, an array of pixels or a list of these; or
    embeddings, as floats [n, dim]. Without `labels`, they come from the folders or the manifest. A
    label is a path, as `"Fruit/Apple"` or as a tuple of names; a known class may go by any unique
    ending of its path. Bad input raises `InputError`.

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
        """Learn every level of a tree of classes, which may be flat or ragged.

        Args:
            boxes: of one photo, each as [left, top, right, bottom] in its upright pixels. Each has
                a label, or `None` if it holds no object. `[]` says that the photo shows none. A
                manifest may give those of many photos.
            names: classes to know by their names, with photos or without: a file that lists
                them, a list of labels, or a mapping from labels to descriptions.
            normal: the photos show good parts, and `find` is to box what departs from them.
                Their classes are the products, and a folder of photos names its own.
            encoder: a published encoder's name, a folder of weights, or the output folder of
                `knowe run`, or two of these joined by `+`. By default `siglip2-base`, and none for
                embeddings without `names`.
            image_size: the side that the encoder sees. By default 308 for photos under
                `dinov2-small`, and otherwise the encoder's own.
            mirror: average each photo's features with its mirror image's, at twice the cost.
            texture: put what a middle layer of SigLIP or DINOv2 sees beside its output. Embeddings
                that are given in place of photos decide that by their width.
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
        """Learn the top level alone, as the paper does. A label that is a text is one name.

        It takes the arguments of `new` but `names` and `normal`. The default encoder is
        `dinov2-small`, and only the head `tree` gets its texture.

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
    ) -> Self:
        """Add classes anywhere in the tree, or photos of known ones.

        A photo that was taught before is passed over or, under another label, moves there. `notes`
        tells of both, and of doubtful photos, which are logged as warnings too.

        Args:
            boxes, names, normal: as for `new`. A known class's name is read anew.
            under: the class that the labels are read from. Photos without a label are its own.
            add: keep a known class's earlier photos. Otherwise they are replaced.
            replace_boxes: a photo that is given with boxes loses all its earlier ones.
            restore: classes to teach under their old paths again. Otherwise the folders and files
                of a class that was moved follow it, and those of a forgotten one are left out.
            force: accept a new name that differs from a known one only as a slip would.
        """
        if names is not None:
            require_reader(self._contents.encoder)
            self._contents.choice.require_tree("learn from names")
        plan = planned(self._state, images, labels, boxes, names, under, restore, force, normal)
        if replace_boxes:
            plan = replace(plan, samples=[x._replace(replaces_boxes=True) for x in plan.samples])
        return self._with(
            *teaching.taught(self._contents, plan, self._embedder, skip_unreadable, add)
        )

    def pooled(self, other: "Classifier | str | os.PathLike[str]", *, force: bool = False) -> Self:
        """Add the classes and photos of another model of the same encoder, or of its folder.

        A photo that both have counts once. `force` is that of `teach`.
        """
        model = other if isinstance(other, Classifier) else self.load(other)
        return self._with(*pooling.pooled(self._contents, model._contents, force))

    def move(self, old: Name, new: Name, merge: bool = False, *, force: bool = False) -> Self:
        """Rename or move a class with all below it, as `mv` does. It needs no photos.

        If `new` is a known class, `old` goes inside it or, with `merge`, becomes one with it.
        `force` is that of `teach`.
        """
        return self._with(*rearranging.moved(self._contents, old, new, merge, force))

    def forget(self, name: Name) -> Self:
        """Remove a class with all below it."""
        return self._with(*rearranging.forgotten(self._contents, name))

    def forget_photos(self, images: Images, *, skip_unreadable: bool = False) -> Self:
        """Take taught photos back, whatever their classes. A class that is left empty goes."""
        samples = gather(images, takes_videos=True)
        return self._with(
            *teaching.taken_back(self._contents, samples, self._embedder, skip_unreadable)
        )

    def forget_history(self) -> Self:
        """Drop all that `undo` and `redo` could bring back, and the names of those classes."""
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
            caution: is added to the log odds of "kind unknown": above zero a class that has
                children is the answer more often, and below zero one of them.
            complete: every kind is taught, so only a class without children is an answer.
            within: the only branch to answer from.
            min_confidence: below it, the answer is the deepest class above the best one that
                reaches it with all its descendants. If none does, the answer is `unsure`.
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

    def explain(self, images: Images, **options: Any) -> list[Explanation]:
        """Return where each answer's evidence lies. It takes `explain_each`'s options."""
        return all_readable(self.explain_each(images, **options))

    def explain_each(
        self,
        images: Images,
        *,
        draw: str | os.PathLike[str] | None = None,
        top: int = 3,
        **options: Any,
    ) -> Iterator[Explanation | UnreadablePhoto]:
        """Yield each answer with its evidence against the runner-up.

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
        """Return every object of photos or videos, with its box. They are named as by `predict`.

        Args:
            words: what to look for, such as "bottle, can". By default, what is like the taught
                boxes or departs from the normal photos; without either, like the classes' names.
            min_objectness: in place of the default threshold.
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

    def count(self, source: VideoSource, **options: Any) -> Count:
        """Follow the objects of a video, and count each once. It takes `count_each`'s options."""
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
        """Return an iterable of events as they happen, and of tracks as they end.

        Objects are found as by `find`.

        Args:
            source: a video's path or open file, an RTSP or HTTP address, or a camera's number.
            lines, zones: each as its points, or as [x, y, x, y, ...], in upright pixels.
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
        """Score each photo against the deepest class that the model knows of its label.

        Photos that it was taught are scored apart. `report` is an HTML file to write, which shows
        the mistakes.
        """
        question = Question.of(self._contents, 1, caution, complete)
        page = None if report is None else user_path(report)
        return evaluated(question, images, labels, self._embedder, skip_unreadable, page)

    def estimate(self) -> Estimate:
        """Say how well it expects to answer, and which classes need photos. It needs none.

        That holds for photos like the taught ones. Those of another day or camera will do worse.
        """
        return estimated(self._contents)

    def discover(self, images: Images) -> Discovery:
        """Set aside the images of known classes, and group the rest by what they show."""
        return discovered(gather(images), self._contents, self._embedder)

    def suggest(self, images: Images, count: int) -> list[Suggestion]:
        """Choose the untaught images whose labels would teach most, the best first."""
        return suggested(gather(images), count, self._contents, self._embedder)

    def export(self, path: str | os.PathLike[str], *, int8: bool = False) -> None:
        """Write encoder, head and finder as one ONNX file. `int8` makes it smaller and faster."""
        from knowe_jax.classifier.answers.exporting import export_model

        export_model(self._contents, user_path(path), int8=int8)

    def embed(self, images: Images) -> np.ndarray:
        """Return the embeddings [n, dim] of images, which every method takes in their place."""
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
        """Every class's lineage, and how many photos had that very label.

        The number is `None` for a class that a model of format 1 learned.
        """
        return {tuple(label): count for label, count in self._state.photo_counts().items()}

    @property
    def reads_names(self) -> bool:
        """Whether it can be taught from `names`."""
        return self._contents.reads_names

    @property
    def boxed_photos(self) -> int:
        """How many photos have taught it what to find."""
        return len(self._state.scenes.photos)

    @property
    def normal_photos(self) -> dict[tuple[str, ...], int]:
        """How many normal photos each product has."""
        return {tuple(label): count for label, count in sorted(self._state.normals.counts.items())}

    @property
    def named(self) -> frozenset[tuple[str, ...]]:
        """The lineages of the classes whose names the encoder has read."""
        return frozenset(map(tuple, self._state.named))

    @property
    def history(self) -> tuple[Change, ...]:
        return self._contents.history.changes

    @property
    def next_undo(self) -> Change | None:
        """The change that `undo` would take back."""
        return self.history[-1] if self._contents.history.back else None

    @property
    def next_redo(self) -> Change | None:
        """The change that `redo` would make again."""
        return next(reversed(self._contents.history.undone), None)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The news and the doubts of the change that returned this classifier."""
        return self._notes

    @property
    def head(self) -> str:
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
        """Open a model. That runs no code of yours, so a head of your own must be named again."""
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
