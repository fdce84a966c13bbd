"""The command that reads labelled photos, and teaches nothing."""

import argparse

from knowe_jax.cli.command import Commands, add_command
from knowe_jax.cli.photo_options import add_manifest_options, sources_in
from knowe_jax.errors import InputError
from knowe_jax.storage.paths import user_path


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", _check, "show what a lesson would read and skip")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="folders, zips or manifests")
    parser.add_argument("--report", metavar="FILE.html", help="write a page of photos and boxes")
    parser.add_argument("--whole", action="store_true", help="whatever boxes the photos have")
    add_manifest_options(parser)


def _check(options: argparse.Namespace) -> int:
    from knowe_jax.classifier.answers.checking import checked
    from knowe_jax.report.tables import Table
    from knowe_jax.runtime.progress import log

    report = None if options.report is None else user_path(options.report)
    classes, skipped, unreadable = checked(sources_in(options.paths, options), report)
    rows = [
        [x.label.shown or "(no object)", x.split, str(len(x.samples)), str(x.boxes)]
        for x in classes
    ]
    print(Table("", ["class", "split", "photos", "boxes"], rows, (0, 1)))
    if rows := [[x.things, str(len(own)), own[0]] for x, own in skipped]:
        print(f"\n{Table('', ['skipped', 'count', 'such as'], rows, (0, 2))}")
    for fault in unreadable:
        log.warning("%s", fault)
    return InputError.exit_status if unreadable else 0
