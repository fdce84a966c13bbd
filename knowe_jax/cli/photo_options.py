"""The arguments of the commands for photos."""

import argparse
import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

from knowe_jax.cli.command import Action, Commands, add_command

if TYPE_CHECKING:
    from knowe_jax.data.photos.labels.source import Manifest

_TOOLS = "coco", "yolo", "label-studio"


def sources_in(paths: list[str], options: argparse.Namespace) -> list["Manifest"]:
    from knowe_jax.data.photos.labels.source import Manifest

    names = {field.name for field in dataclasses.fields(Manifest)} & vars(options).keys()
    return [Manifest(path, **{name: getattr(options, name) for name in names}) for path in paths]


def add_photo_commands(commands: Commands, given: Iterable[Action]) -> None:
    """Each action is named as its command, after an underscore."""
    actions = {action.__name__[1:]: action for action in given}

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        parser = add_command(commands, name, actions[name], summary)
        parser.add_argument(
            "--model",
            required=True,
            metavar="DIR",
            help="the model's folder"
            + ", or a FILE.onnx of `knowe export`" * (name in ("predict", "find", "count", "info")),
        )
        if name not in ("new", "fit"):
            parser.add_argument(
                "--head", metavar="FILE.py:NAME", help="again, if the model has a head of your own"
            )
        if name in ("new", "fit", "teach", "evaluate"):
            described = "folders or zips with a folder for each class, to any depth, or manifests"
            count = "+" if name == "fit" else "*"
            parser.add_argument("photos", nargs=count, metavar="PHOTOS", help=described)
        if name in ("new", "fit", "teach", "evaluate", "forget"):
            parser.add_argument(
                "--skip-unreadable", action="store_true", help="go on without broken photos"
            )
        if name in ("new", "fit", "teach", "evaluate", "predict", "find", "discover", "forget"):
            add_manifest_options(parser)
        if name in ("new", "teach", "evaluate"):
            parser.add_argument(
                "--whole", action="store_true", help="use photos whole, whatever boxes they have"
            )
        if name in ("new", "teach", "predict", "find", "forget"):
            parser.add_argument(
                "--every",
                type=float,
                default=1.0,
                metavar="SECONDS",
                help="between the frames that are taken from a video (1)",
            )
        return parser

    new = command("new", "make a model from photos or names, with every level of its classes")
    teach = command("teach", "add classes, photos of known ones, or all that another model knows")
    predict = command("predict", "label photos")
    find = command("find", "locate, name and count the objects in photos or videos")
    counting = command("count", "follow the objects of a video, and count each once")
    evaluate = command("evaluate", "score a model on labelled photos or, without any, by itself")
    discover = command("discover", "group the photos that show nothing known, to teach next")
    command("info", "show a model's classes and history, or an export's metadata as JSON")
    move = command("move", "rename, move or merge a class with all below it, as mv does")
    forget = command("forget", "remove a class with all below it, or take photos back")
    command("undo", "take back the last change")
    command("redo", "make again the change that was last undone")
    fit = command("fit", "make a model that knows only the top level, as the paper does")

    for parser in (new, fit):
        _add_making_options(parser)
    fit.add_argument(
        "--head",
        metavar="NAME",
        help="tree (the default), parent-first, parent-first-closed, knowe, a head of `knowe "
        "study` that keeps no features, such as slda, or your own as FILE.py:NAME",
    )
    teach.add_argument(
        "--under", metavar="CLASS", help="the class that PHOTOS are in; / for the top level"
    )
    teach.add_argument(
        "--restore",
        action="append",
        default=[],
        metavar="CLASS",
        help="teach a class that was moved or forgotten under its old path again",
    )
    earlier = teach.add_mutually_exclusive_group()
    earlier.add_argument(
        "--add",
        action="store_true",
        default=True,
        help="keep a class's earlier photos (the default)",
    )
    earlier.add_argument(
        "--replace", action="store_false", dest="add", help="drop a class's earlier photos"
    )
    for parser in (new, teach):
        parser.add_argument(
            "--normal",
            nargs="+",
            metavar="PATH",
            help="in place of PHOTOS: good parts, from which `find` boxes what departs",
        )
        parser.add_argument(
            "--names",
            metavar="FILE",
            help="classes to know by name: one path a line, or a table with name and description",
        )
    for parser in (new, teach, move):
        parser.add_argument("--force", action="store_true", help="accept names that look mistyped")

    for parser in (predict, find, discover):
        described = "photos, folders, zips or manifests"
        parser.add_argument("paths", nargs="+", metavar="PATH", help=described)
    wanted = discover.add_mutually_exclusive_group(required=True)
    wanted.add_argument("--out", metavar="DIR", help="a new folder for the groups")
    wanted.add_argument("--next", type=int, metavar="N", help="list the photos to label next")
    evaluate.add_argument("--report", metavar="FILE.html", help="write a page of the mistakes")
    for parser, more in ((predict, _TOOLS[-1:]), (find, _TOOLS), (counting, ())):
        parser.add_argument(
            "--min-confidence",
            type=float,
            default=0.0,
            metavar="X",
            help='below it, answer with a class further up, or else "unsure"',
        )
        parser.add_argument("--format", choices=("table", "csv", "jsonl", *more), default="table")
        parser.add_argument("--top", type=int, default=3, metavar="N", help="classes shown (3)")
        parser.add_argument("--within", metavar="CLASS", help="answer from this branch only")
    predict.add_argument(
        "--explain", metavar="DIR", help="a folder for heat maps of each answer's evidence"
    )
    for parser in (predict, find):
        parser.add_argument(
            "--out",
            metavar="DIR",
            help="a folder or a bucket for the answers as Parquet, where a stopped run resumes; "
            "or a new one, for another tool's format",
        )
    for parser in (predict, find, teach):
        parser.add_argument(
            "--cluster", metavar="ADDRESS", help="a Ray cluster to work on: auto, or HOST:PORT"
        )
    _add_counting_options(counting)
    for parser in (find, counting):
        parser.add_argument(
            "--words", metavar="TEXT", help='what to look for, such as "bottle, can"'
        )
        parser.add_argument(
            "--min-objectness", type=float, metavar="X", help="from 0 to 1; lower finds more"
        )
    find.add_argument("--draw", metavar="DIR", help="a folder for the photos with their boxes")
    find.add_argument("--counts", action="store_true", help="a row for each photo and class")
    evaluate.add_argument("--format", choices=("table", "json"), default="table")
    for parser in (predict, find, counting, evaluate):
        parser.add_argument(
            "--complete", action="store_true", help='every kind is taught: never "kind unknown"'
        )
        parser.add_argument(
            "--caution",
            type=float,
            default=0.0,
            metavar="X",
            help='above 0 answers "kind unknown" more often, below 0 guesses more; try 1 or -1',
        )

    a_class = "a path such as Fruit/Apple, or any ending of it that is unique"
    what = forget.add_mutually_exclusive_group(required=True)
    what.add_argument("name", nargs="?", metavar="CLASS", help=a_class)
    what.add_argument("--photos", nargs="+", metavar="PATH", help="take back these taught photos")
    what.add_argument(
        "--history", action="store_true", help="drop all that undo and redo could bring back"
    )
    move.add_argument("old", metavar="OLD", help=a_class)
    move.add_argument("new", metavar="NEW", help="a new name or path, or a class to move it into")
    move.add_argument("--merge", action="store_true", help="make one class of OLD and NEW")


def _add_counting_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="a video, an RTSP or HTTP address, or a camera's number"
    )
    for name, form, meaning in (
        ("line", "X,Y,X,Y", "count what crosses it, each way; in pixels from the top left"),
        ("zone", "X,Y,X,Y,X,Y...", "count and time what is within these corners"),
    ):
        parser.add_argument(f"--{name}", action="append", default=[], metavar=form, help=meaning)
    parser.add_argument("--draw", metavar="FILE.mp4", help="write the video with boxes and totals")


def add_manifest_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        metavar="PHOTO,CLASS",
        help="a manifest's column of photos, and then one for each level of classes",
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of a manifest that is not UTF-8, such as cp1252"
    )
    for name, meaning in (
        ("as-class", "folders or cells that are each one class, whatever they look like"),
        ("not-class", "folders that only hold photos, and are no class"),
        ("exclude", "files or folders to leave out"),
    ):
        parser.add_argument(f"--{name}", action="append", default=[], metavar="NAME", help=meaning)


def _add_making_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="a published one, such as siglip2-base (the default of new) or dinov2-small (of fit), "
        "a folder of its weights, or the --out folder of `knowe run`; or two, as A+B",
    )
    parser.add_argument(
        "--image-size",
        type=int,
        metavar="PIXELS",
        help="for dinov2-small, 308 by default; 224 is twice as fast and less accurate",
    )
    parser.add_argument(
        "--mirror", action="store_true", help="also look at each photo's mirror image"
    )
    parser.add_argument(
        "--no-texture",
        action="store_false",
        dest="texture",
        help="use the encoder's output alone: less accurate, but a quarter of the size",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the model in DIR")
