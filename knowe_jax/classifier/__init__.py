"""The API for people with photos: fit, teach, predict.

Inside `classifier/`, imports point only down this list.

- `model.py`: The public class.
- `archives/`: `predict` and `find` as Parquet that resumes, and work on a Ray cluster.
- `answers/`: Predict, explain, find, evaluate, discover and export. `results/` has their rows, and
  the lists that Python gets.
- `lessons/`: From a `State` and a `Batch` to the next `State`; moving, forgetting and pooling.
- `store/`: A `State` as a folder, undo and redo. `migrations/` reads older formats, and has the
  rules that only their models need.
- `embedding/`: From samples to a `Batch`. Whatever runs a folder's networks on pixels, it does so
  through here.
- `state/`: `State`: the classes, the ledger, the sums of the head, of the finder and of normal
  photos, and what became of former classes.
- `inputs.py`, `sample.py`, `notes.py`: What a caller may give, as a `Sample`; what a change has to
  tell, as a `Note`.

**One photo through a lesson.** The command line, Python and the server all call `Classifier.teach`.
`lessons/plan.py` runs steps 1 and 2, and `lessons/teaching.py` steps 3 to 9.

This is what happens to `photos/Apple/Gala/1.jpg`:

1. `inputs.py`: It becomes a `Sample` with the label `Apple/Gala`, as `data/photos/labels/` reads
   its folders.
2. `lessons/placing.py`: That label becomes a class's whole path. `redirecting.py` beside it follows
   any move.
3. `embedding/batch.py`: It joins a `Batch`, with the digest of its file. A boxed photo would be
   decoded here and become its crops, and a first 16-bit one decides the range.
4. `lessons/comparing.py`: The ledger does not have that file under that class, so it needs
   embedding.
5. `embedding/embedder.py`: It is decoded, and gets its features and the digest of its pixels.
6. `lessons/comparing.py`: The ledger is asked again, now by its pixels. The `Update` lists what
   leaves and what is added.
7. `lessons/learning.py`: The next `State` has it in its class's sums and in the ledger. `objects/`
   does so for the finder, and `clips.py` weighs a video's frames anew.
8. `lessons/review.py`: A `Note` says so if it is unlike the rest of its class.
9. `store/contents.py`: The new `State` takes the old one's place, and the history gains the step
   back.
10. `store/folder.py`: `save` writes that step, and then replaces the model's file.

Taking photos back is the same way from step 3 on, for samples without labels. A head other than
`tree` has `lessons/two_levels.py` for steps 7 and 8.

The server's `Embedder` shares batches between requests, and remembers its features. So `/teach`
checks the label and embeds all uploads before it takes the model's lock, and step 5 then has
nothing left to do. `/teach-boxes` does all under the lock.
"""
