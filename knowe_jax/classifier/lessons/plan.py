"""What a lesson is to teach, decided before any photo is read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from knowe_jax.classifier.inputs import (
    Boxes,
    Images,
    Labels,
    NameList,
    gather_boxed,
    gather_labelled,
    gather_names,
)
from knowe_jax.classifier.lessons.objects.products import normal_samples
from knowe_jax.classifier.lessons.placing import check_spelling, placed, relabelled, written_in
from knowe_jax.classifier.lessons.redirecting import redirect_notes, redirects_for
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.columns import with_ancestors
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.redirects import Redirects
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.labels.finding import Purpose
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, path_text


@dataclass(frozen=True, eq=False)
class Plan:
    """Samples whose labels are classes, and the classes that are `listed`, with descriptions."""

    samples: Sequence[Sample]
    listed: dict[Label, str] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    is_normal: bool = False

    @property
    def classes(self) -> set[Label]:
        return {x for sample in self.samples for x in sample.labels if isinstance(x, Label)}


def planned(
    state: State | None,
    images: Images | None,
    labels: Labels | None,
    boxes: Boxes | None = None,
    names: NameList | None = None,
    under: Name | None = None,
    restore: Collection[Name] = (),
    force: bool = False,
    normal: bool = False,
) -> Plan:
    """The arguments are those of `Classifier.teach`. `state` is `None` for a new model."""
    if images is None and names is None:
        raise InputError("There is nothing to learn. Give photos, a list of names, or both.")
    is_new, state = state is None, state or State({})
    (entries, file), known = gather_names(names), state.names
    paths, endings = placed({(name, file) for name, _ in entries}, known, state.redirects, under)
    # The photos' folders may name a listed class by its last level alone.
    with_listed = Names({*known.known, *with_ancestors(paths.values())}) if paths else known
    purpose = Purpose(
        is_known=with_listed.has,
        under_a_class=under is not None,
        may_name_class=not is_new,
        takes_boxes=True,
        takes_videos=True,
    )
    if normal and boxes is not None:
        raise InputError("A normal photo has nothing to find. Give `boxes` in another lesson.")
    if normal:
        samples = normal_samples(images, labels, purpose, state.normals.counts)
    elif boxes is None:
        samples = gather_labelled(images, labels, purpose)
    else:
        samples = [gather_boxed(image=images, labels=labels, boxes=boxes)]
    if under is not None and (top := known.place(under))[:1] in with_listed.known:
        under = path_text(top, True)  # A listed class must not take its name.
    of_photos, more = placed(written_in(samples), with_listed, state.redirects, under)
    paths = of_photos | paths

    followed = redirects_for(paths, endings | more, samples, state, restore)
    notes = redirect_notes(followed, samples)
    classes = paths | {x: redirect.label for x, redirect in followed.items()}
    if followed and not any(classes.values()):  # Then nothing else can be meant.
        classes, notes = (
            dict(paths),
            [Note.of("restored", sorted({x.branch for x in followed.values()}))],
        )
    if not force:
        check_spelling(filter(None, classes.values()), known)
    listed: dict[Label, str] = {}
    for name, description in entries:
        if label := classes[name, file]:
            listed[label] = description or listed.get(label, "")
    return Plan(relabelled(samples, classes), listed, notes, normal)


def planned_top_level(images: Images, labels: Labels | None) -> tuple[Plan, set[Label]]:
    """Return the plan of `fit`, and the whole labels. A text is one name there."""
    samples = [
        x._replace(label=Label(x.label.replace("//", "/"))) if isinstance(x.label, str) else x
        for x in gather_labelled(images, labels, Purpose())
    ]
    paths, _ = placed(written_in(samples), Names(()), Redirects())
    return Plan(relabelled(samples, {x: Label(y.coarse) for x, y in paths.items()})), {
        *paths.values()
    }
