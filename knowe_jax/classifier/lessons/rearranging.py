"""Moving, merging and forgetting classes, which need no photos."""

from dataclasses import replace

from knowe_jax.classifier.lessons import two_levels
from knowe_jax.classifier.lessons.placing import check_spelling
from knowe_jax.classifier.lessons.teaching import Outcome
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state import editing
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.scenes import COMMON
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.history import Change, Merge
from knowe_jax.taxonomy import Label


def moved(model: Contents, old: Name, new: Name, merge: bool, force: bool) -> Outcome:
    names = model.state.names
    source = names.find_only(old) if merge else names.find(old)  # A merge drops a class.
    target = names.destination(source, new, merge)
    if not force and source.parent != target.parent:
        check_spelling([target.parent], names)
    if not force and source[-1] != target[-1]:
        check_spelling([target], Names(set(names.known) - {source}))
    state = _redirected(model.state, source, target)
    if model.choice.is_tree:
        state = editing.with_branch_moved(state, source, target)
    else:
        state = two_levels.with_class_renamed(model, state, source, target)
    change = (Merge if target in names.known else Change).now("move", (source, target))
    return Outcome(model.followed_by(change, state))


def forgotten(model: Contents, name: Name) -> Outcome:
    label = model.state.names.find_only(name)
    state = _redirected(model.state, label, None)
    if model.choice.is_tree:
        state = editing.without_branch(state, label)
    else:
        state = two_levels.without_class(model, state, label)
    mixed = (x for x in model.state.scenes.photos.values() if COMMON in x.weights)
    lasting = sorted({x for scene in mixed for x in scene.labels if x.is_within(label)})
    is_kept = state.scenes.labels and any(owner == COMMON for owner, _ in state.scenes.sums)
    notes = [Note.of("still-found", lasting)] if lasting and is_kept else []
    return Outcome(model.followed_by(Change.now("forget", [label]), state), notes)


def _redirected(state: State, old: Label, new: Label | None) -> State:
    return replace(state, redirects=state.redirects.after(old, new, state.column_of))
