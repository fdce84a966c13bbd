"""What the routes take and return. The OpenAPI description is made from these."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from knowe_jax.classifier.answers.counting.results import Crossing, Stay
from knowe_jax.classifier.answers.objects.found import Marked
from knowe_jax.classifier.answers.prediction import Candidate
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.store.history import Change

Lineage = tuple[str, ...]
Text = Annotated[str, Field(max_length=1000)]
ClassName = Annotated[
    Text | list[Text],
    Field(description="A path, a unique ending of one, or a list of names from the top down."),
]
PhotoId = Annotated[str, Field(pattern="^[0-9a-f]{16}$", description="From `/photos`.")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt option must not pass for its default.


class StepRequest(_Request):
    revision: Text | None = Field(None, description="Refuse if the model has changed since this.")


class _Changing(_Request):
    revision: Text | None = Field(
        None, description="Refuse if a class that it is about has changed since this."
    )


class _Lesson(_Changing):
    may_remove: bool = Field(True, description="If false, refuse to leave a class with nothing.")


class PhotoIds(_Request):
    ids: list[PhotoId]


class LabelsWanted(_Request):
    photos: str = Field(description='JSON, as {"0123456789abcdef": "a.jpg"}: names by their ids.')
    format: Literal["coco", "yolo"]


class TypedName(_Request):
    name: Text = Field(description="One name, whole. A slash parts nothing.")
    parent: Text | list[Text] | None = Field(
        None, description="One name, known or new, or a lineage. With none, a known name is found."
    )


class OnePhoto(_Request):
    files: list[UploadFile] = Field(description="One photo.", max_length=1)


class Pile(_Request):
    files: list[UploadFile] = Field(description="The photos.")


class Query(Pile):
    top: int = Field(3, ge=1, le=100, description="How many classes each answer lists.")
    caution: float = Field(0, description='Is added to the log odds of "kind unknown".')
    complete: bool = Field(False, description="Answer only with classes that have no children.")
    within: Text | None = Field(None, description="The only branch to answer from.")
    min_confidence: float = Field(0, description="Back off to an ancestor that is this likely.")


class Search(Query):
    words: Text | None = Field(None, description='What to look for, such as "bottle, can".')
    min_objectness: float | None = Field(None, description="In place of the default threshold.")


def options_of(query: Query) -> dict[str, Any]:
    return {name: value for name, value in query if name != "files"}


class Video(_Request):
    files: list[UploadFile] = Field(description="One video.", max_length=1)


class Survey(Search):
    files: list[UploadFile] = Field(description="One video.", max_length=1)
    lines: list[Text] = Field([], description="Each as X,Y,X,Y, in pixels of the upright frame.")
    zones: list[str] = Field([], description="Each as X,Y,X,Y,X,Y...")


class LabelledBox(_Request):
    box: tuple[float, float, float, float] = Field(description="Left, top, right and bottom.")
    label: Text | list[Text] | None = Field(
        description="Its class as a path or as a whole lineage, or null if it holds no object."
    )


class BoxLesson(_Lesson):
    files: list[UploadFile] = Field(description="One photo.", max_length=1)
    boxes: str = Field(
        description='JSON, as [{"box": [0, 5, 40, 90], "label": "can"}]. [] for no object.'
    )
    replace: bool = Field(False, description="The photo loses all its earlier boxes.")
    force: bool = Field(False, description="Accept a new name that looks mistyped.")


class ClassLesson(_Lesson):
    files: list[UploadFile] = Field([], description="Photos of the one class.")
    label: Text = Field("", description="The class, new or known. A leading / makes it whole.")
    lineage: list[Text] = Field([], description="In place of `label`: its names from the top down.")
    add: bool = Field(True, description="Keep the class's earlier photos. False replaces them.")
    under: Text | None = Field(None, description="The class that `label` is read from.")
    by_name: bool = Field(False, description="Learn from the name. It then needs no photos.")
    description: Text = Field("", description="Words that go with the name. It implies `by_name`.")
    normal: bool = Field(False, description="They are good parts. `/find` boxes what departs.")
    force: bool = Field(False, description="Accept a new name that looks mistyped.")
    skip_unreadable: bool = Field(False, description="Go on without broken photos.")


class TakeBack(_Lesson):
    files: list[UploadFile] = Field(description="The very photos that were taught.")
    skip_unreadable: bool = Field(False, description="Go on without broken photos.")


class Move(_Changing):
    old: ClassName
    new: ClassName
    merge: bool = Field(False, description="Make one class of `old` and `new`.")
    force: bool = Field(False, description="Accept a new name that looks mistyped.")


class Forget(_Changing):
    name: ClassName


class Cancel(_Request):
    job: Text = Field(description="The `X-Job` header of the change, which no other may have.")


class Cancelled(BaseModel):
    cancelled: bool = Field(description="If false, it is too late: the change is being saved.")


class Answer(BaseModel):
    """A line of `knowe predict --format jsonl`. `path` is the upload's file name."""

    path: str
    label: str
    coarse: str
    fine: str | None
    confidence: float
    top: list[Candidate]
    lineage: Lineage
    familiarity: float | None
    unfamiliar: bool
    unsure: bool
    taught: bool


class FoundObject(Answer):
    """A line of `knowe find --format jsonl`."""

    row: int = Field(description="Its photo's place among the uploads.")
    size: tuple[int, int] = Field(description="The width and height of the upright photo.")
    box: tuple[int, int, int, int] = Field(description="Left, top, right and bottom, in pixels.")
    objectness: float


class PhotoObjects(BaseModel):
    """All about one photo, even if nothing is found in it."""

    size: tuple[int, int]
    objects: list[FoundObject]
    marked: tuple[Marked, ...] = Field(description="The boxes that it was taught with.")


class TaughtPhoto(BaseModel):
    id: str = Field(description="The digest of its pixels.")
    classes: list[Lineage] = Field(description="Those that the whole photo is taught as.")
    boxes: tuple[Marked, ...]


class Preview(BaseModel):
    picture: str = Field(description="A JPEG's data URL.")


class MeantClass(BaseModel):
    lineage: Lineage
    rivals: list[Lineage] = Field(description="If it is new, the known classes of that name.")


class TrackRow(Answer):
    """A line of `knowe count --format jsonl`."""

    track: int
    seconds: float
    first_seconds: float
    last_seconds: float
    crossings: list[Crossing]
    zones: list[Stay]


class ZoneTally(BaseModel):
    count: int
    seconds: float = Field(description="Of all those objects together.")


class Tally(BaseModel):
    lineage: Lineage = Field(description="Empty for the unfamiliar.")
    count: int
    lines: list[dict[str, int]] = Field(description="Each line's crossings, by direction.")
    zones: list[ZoneTally]


class Counted(BaseModel):
    totals: list[Tally]
    tracks: list[TrackRow]
    warnings: tuple[str, ...] = Field(description="Why objects may be missing.")


class Still(BaseModel):
    seconds: float
    jpeg: str = Field(description="In Base64.")


class Stills(BaseModel):
    size: tuple[int, int] = Field(description="Of the upright frames, which may be sent smaller.")
    stills: list[Still]


class Explained(Answer):
    rival: Lineage = Field(description="The runner-up.")
    margin: float = Field(description="The log odds of the likeliest class against it.")
    picture: str = Field(description="The photo under its heat map, as a JPEG's data URL.")


class Unreadable(BaseModel):
    path: str
    error: str


class UnreadableRow(Unreadable):
    row: int


class UploadGroup(BaseModel):
    rows: list[int] = Field(description="Places among the uploads, the most typical first.")
    paths: list[str]
    parent: Lineage = Field(description="Its likely parent, or empty.")
    tightness: float


class Grouping(BaseModel):
    groups: list[UploadGroup]
    known: list[int]
    ungrouped: list[int]
    next: list[int] = Field(description="The photos whose labels would teach most.")
    unreadable: list[UnreadableRow]


class Entry(BaseModel):
    """A change in the history."""

    action: str
    classes: tuple[str, ...]
    photos: int
    time: str
    merged: bool = Field(description="Whether a move made one class of two.")
    number: int = Field(description="Its place in the history, from 1.")

    @classmethod
    def of(cls, change: Change, number: int) -> Self:
        return cls(**vars(change), merged=change.merged, number=number)

    @classmethod
    def last_of(cls, history: Sequence[Change]) -> Self:
        return cls.of(history[-1], len(history))


class ChangeResult(BaseModel):
    change: Entry | None = Field(
        description="What was done or, for `/undo`, what was taken back. Null if nothing changed."
    )
    notes: list[Note] = Field(description="Its news, such as a photo that moved, and its doubts.")
    warnings: list[str] = Field(description="The doubts in words.")
    revision: str


class KnownClass(BaseModel):
    lineage: Lineage
    photos: int | None = Field(description="How many had this very label.")
    named: bool = Field(description="Whether the encoder has read its name.")
    normal: int = Field(description="How many of its photos are normal ones.")
    boxed: bool = Field(description="Whether any is a box.")


class ClassList(BaseModel):
    name: str
    revision: str
    encoder: str | None
    head: str
    reads_names: bool
    read_only: bool
    problem: str | None = Field(description="Why the folder's newest model cannot be served.")
    finder_warning: str | None = Field(description="Why `/find` may miss objects, if it may.")
    boxed_photos: int = Field(description="How many photos have taught it what to find.")
    classes: list[KnownClass]
    history: list[Entry] = Field(description="The last changes, the newest at the end.")
    next_undo: Entry | None
    next_redo: Entry | None
    limits: dict[str, float]


class JobProgress(BaseModel):
    done: int
    total: int


class Health(BaseModel):
    status: Literal["ready", "stale"] = Field(description="`stale`: see `problem` in `/classes`.")
    version: str
    revision: str
    requests: int = Field(description="How many POST requests are under way.")
    photos: int = Field(description="How many photos they are having embedded.")
    progress: JobProgress | None = Field(
        description="Of the request whose `X-Job` header is `job`."
    )


class Error(BaseModel):
    detail: str = Field(description="The cause and the remedy.")
    retry_with: str | None = Field(description="A field that, if true, would lift the refusal.")
    revision: str | None = Field(None, description="For a stale change, the present one.")
    changed: list[str] = Field([], description="For a stale change, the classes in its way.")
