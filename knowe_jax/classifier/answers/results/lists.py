"""The lists that `predict` and `find` return."""

import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, TypeVar, final, overload

import numpy as np

from knowe_jax.classifier.answers.objects.found import Found, Sighting
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.results import notebook
from knowe_jax.classifier.answers.results.cells import TEXTS, Parents, answer_columns, answer_values
from knowe_jax.classifier.answers.results.notebook import Miniature
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import InputError, KnoweError, first_line
from knowe_jax.taxonomy import Label

if TYPE_CHECKING:
    from pandas import DataFrame
    from supervision import Detections

Answer = TypeVar("Answer", bound=Prediction)


class _AnswerList(list[Answer]):
    """A slice of it, or its `copy`, converts and shows as it does."""

    _parents: Parents = frozenset()

    @overload
    def __getitem__(self, index: SupportsIndex) -> Answer: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = type(self)(super().__getitem__(index))
        vars(part).update(vars(self))
        return part

    def copy(self) -> Self:
        return self[:]

    def _frame(self, has_times: bool, has_boxes: bool) -> "DataFrame":
        rows = [answer_values(x, self._parents) for x in self]
        frame = _imported("pandas").DataFrame(rows, columns=answer_columns(has_times, has_boxes))
        # With no value to go by, pandas would make floats of them, and refuse a correction.
        return frame.astype({x: object for x in TEXTS if frame[x].isna().all()})


@final
class Predictions(_AnswerList[Prediction]):
    """A list with a `Prediction` for each image. A notebook shows the first 12 with their photos.

    A slice such as `answers[12:24]` converts and displays too. Files are read again for display.
    For arrays, videos and zips, the list keeps thumbnails of only the first 12 images.
    `predict_each` and `find_each` make none.
    """

    _miniatures: Sequence[tuple[Prediction, Miniature]] = ()

    @classmethod
    def of(cls, answers: Iterable[Prediction], samples: Sequence[Sample], model: Contents) -> Self:
        own = cls(answers)
        own._parents = model.choice.parents(model.state)
        miniatures = notebook.miniatures(samples, model.state.scale, notebook.SIDE_OF_NAMED)
        own._miniatures = [*zip(own, miniatures, strict=False)]
        return own

    def to_pandas(self) -> "DataFrame":
        """Return a row for each image, with the columns of the command's CSV."""
        return self._frame(any(x.seconds is not None for x in self), has_boxes=False)

    def _repr_html_(self) -> str:
        return notebook.of_predictions(self, self._miniatures, self._parents)


@final
class FoundObjects(_AnswerList[Found]):
    """A list of the `Found` objects of all images. A notebook shows the first 12 images with boxes.

    `classes` has the path of each `class_id`: all the model's classes, sorted, as in YOLO's
    `data.yaml`.
    """

    _classes: Sequence[Label] = ()
    _miniatures: Sequence[Miniature] = ()
    _sightings: Sequence[Sighting] = ()

    @classmethod
    def of(cls, sightings: Sequence[Sighting], samples: Sequence[Sample], model: Contents) -> Self:
        own = cls(x for photo in sightings for x in photo.objects)
        own._parents, own._sightings = model.choice.parents(model.state), sightings
        own._classes = sorted(model.state.names.known)
        own._miniatures = notebook.miniatures(samples, model.state.scale, notebook.SIDE_OF_SEARCHED)
        return own

    @property
    def classes(self) -> list[str]:
        return [*map(str, self._classes)]

    def to_pandas(self) -> "DataFrame":
        """Return a row for each object, with the columns of the command's CSV.

        If any image has no path, a last column has each object's `image_number`.
        """
        places: list[Sighting | Found] = [*self._sightings, *self]
        frame = self._frame(any(x.seconds is not None for x in places), has_boxes=True)
        if not all(x.path for x in places):
            frame["image_number"] = np.array([x.image_number for x in self], int)
        return frame

    def to_supervision(self) -> "list[Detections]":
        """Return a `supervision.Detections` for each image, even if it shows nothing.

        `confidence` is the objectness. `data` has `class_name`, `class_confidence`, `unfamiliar`
        and `unsure`. An unfamiliar object has its nearest class, so you may want to drop those, as
        in `detections[~detections["unfamiliar"]]`. Install supervision yourself.
        """
        supervision = _imported("supervision")
        ids = {tuple(label): number for number, label in enumerate(self._classes)}
        return [
            supervision.Detections(
                xyxy=np.array([x.box for x in own], np.float32).reshape(-1, 4),
                confidence=np.array([x.objectness for x in own], np.float32),
                class_id=np.array([ids[x.lineage] for x in own], int),
                data={
                    "class_name": np.array([str(Label(*x.lineage)) for x in own], str),
                    "class_confidence": np.array([x.confidence for x in own], np.float32),
                    "unfamiliar": np.array([x.unfamiliar for x in own], bool),
                    "unsure": np.array([x.unsure for x in own], bool),
                },
            )
            for own in self._by_image()
        ]

    def _repr_html_(self) -> str | None:
        if self._is_mixed():
            return None  # It is then shown as any list is.
        return notebook.of_objects(
            self._sightings, self._by_image(), self._miniatures, self._classes
        )

    def _is_mixed(self) -> bool:
        """Whether it was extended by the objects of images that it does not know."""
        known = {(x.image_number, x.path, x.box) for y in self._sightings for x in y.objects}
        return any((x.image_number, x.path, x.box) not in known for x in self)

    def _by_image(self) -> list[list[Found]]:
        if self._is_mixed():
            raise InputError(
                "The list holds objects of another call of `find`. Give all images to one call, "
                "or convert each call's list."
            )
        objects: list[list[Found]] = [[] for _ in self._sightings]
        for found in self:
            objects[found.image_number].append(found)
        return objects


def _imported(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise KnoweError(
            f"That needs {package} ({first_line(error)}). Install it: pip install {package}"
        ) from error
