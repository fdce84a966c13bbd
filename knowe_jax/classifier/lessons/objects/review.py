"""What a lesson of boxes has to tell: how much it finds, and what it made worse."""

from collections.abc import Collection, Sequence

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.finder import TaughtFinder
from knowe_jax.classifier.state.state import State
from knowe_jax.detection import constants, held_out
from knowe_jax.heads.tree.estimate import expected_answers
from knowe_jax.taxonomy import Label

_LOST_ACCURACY = 0.15  # By the model's own estimate.


def box_notes(
    before: State, after: State, batch: Batch, names: Sequence[str], replaced: Collection[Label]
) -> list[Note]:
    """`names` are the photos whose boxes were learned."""
    if not names:
        return []
    notes = [Note.of("boxed", photos=names)]
    if not (finder := TaughtFinder.of(after)):
        return notes + [Note.of("earlier-finder")] * bool(after.scenes.from_earlier_release)
    if own := finder.estimate:
        notes.append(Note("blind" if own.is_poor else "finds", count=own.boxes, found=own.found))
    else:
        notes.append(Note.of("unmeasured"))
    filled = (x.whole.name for photo, x in batch.boxed.items() if _shows_objects(finder, photo))
    if filled_names := [name for name in filled if name in names]:
        notes.append(Note.of("not-empty", photos=filled_names))
    if worse := _named_worse(before, after) - {*replaced}:
        notes.append(Note.of("worse", sorted(worse)))
    return notes


def _shows_objects(finder: TaughtFinder, photo: int) -> bool:
    scene, (recipe, threshold, *_) = finder.state.scenes.photos.get(photo), finder.choice
    if not (scene and scene.trial and scene.marks.is_empty):
        return False
    recipes, is_sure = held_out.recipes(scene.zoom), threshold + constants.SURE <= held_out.SCORES
    return recipe in recipes and scene.trial.tally[recipes.index(recipe)][:, is_sure].any()


def _named_worse(before: State, after: State) -> set[Label]:
    old, new = (
        {x.columns[columns[0]]: shares[0] for columns, shares in expected_answers(x.sums)}
        for x in (before, after)
    )
    return {x for x in old.keys() & new.keys() if x and new[x] < old[x] - _LOST_ACCURACY}
