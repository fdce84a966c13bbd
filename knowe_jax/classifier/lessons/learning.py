"""From a state of `tree` and an `Update` to the next state."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.embedding.texts import name_vectors
from knowe_jax.classifier.lessons import clips
from knowe_jax.classifier.lessons.comparing import Update
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state import editing
from knowe_jax.classifier.state.columns import columns_of, with_ancestors
from knowe_jax.classifier.state.ledger import Ledger
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.migrations.unlisted_photos import recognised
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.heads.tree.texts import Texts
from knowe_jax.taxonomy import Label


def with_photos(state: State, update: Update) -> tuple[State, list[Note]]:
    """Classes that are left empty stay, until the state is tidied."""
    added, state = update.added, replace(state, ledger=update.ledger)
    state = editing.without_entries(state, update.entries, update.leaving.features)
    state = editing.with_room_for(editing.emptied(state, update.replaced), set(added.labels))
    if not added.samples:
        return state, []
    columns = columns_of(added.labels, state.columns)
    state, weights, notes = recognised(state, added.features, columns)
    is_new = weights == 0
    features = added.features if is_new.all() else added.features[is_new]
    weights[is_new] = np.minimum(
        state.sums.weights_of(features, columns[is_new]), clips.shares(added)[is_new]
    )
    sums = state.sums.with_photos(features, columns[is_new], weights[is_new])
    ledger = state.ledger.extended(Ledger.of(added.photos, added.files, columns, weights))
    return replace(state, head=sums, ledger=ledger, scale=added.scale), notes


def with_names(
    state: State, encoder: Encoder, photographed: set[Label], listed: Mapping[Label, str]
) -> State:
    """Read the `listed` names with their descriptions, and any new ones of `photographed`."""
    headings = with_ancestors(label.parent for label in listed)
    listed = {label: words for label, words in listed.items() if label not in headings}
    described = dict(sorted((dict.fromkeys(photographed - state.named, "") | listed).items()))
    state = editing.with_room_for(state, listed)
    texts = state.sums.texts or Texts.empty(len(state.sums.scatter), len(state.columns))
    read, given = (columns_of([*x], state.columns) for x in (described, listed))
    texts = texts.with_names(read, name_vectors(encoder, described), given)
    return replace(state, head=replace(state.sums, texts=texts))
