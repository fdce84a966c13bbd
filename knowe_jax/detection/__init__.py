"""The mathematics of finding objects. It knows nothing of models, files or networks.

Three ridge regressions are fitted to the taught boxes:

1. **Patches.** From DINOv2-small's patch features after blocks 6 and 12, averaged over a box's
   core, the rest of it and its surround, to how well the box fits an object.
2. **Proposals.** From the vector of each of the 576 boxes that OWL-ViT (Minderer et al.) proposes,
   to the same target.
3. **Sides.** From a proposal's width and height, to the shift and stretch that match the style of
   the taught boxes.

**Scale.** A photo is resized to a square of 1, 2, 4 or 8 tiles a side, which is its *zoom*. A tile
is 336 pixels, or 24 patches, a side. A lesson tries two neighbouring zooms. The finer one makes
objects two patches wide, if the photos have enough pixels.

**Candidates.** At each zoom a lesson tries two sources of boxes. One slides boxes of about the
taught shapes over the photo, and scores them by the patches. The other takes OWL-ViT's proposals,
and scores them by both regressions and by OWL-ViT's own objectness. The lesson keeps the cheapest
choice whose average precision on held-out photos is within 5 points of the best. Those photos also
set the threshold. One view yields at most 300 to 1,000 objects.

**Classes.** Objects are classified from their crops, as by `predict`. If the model was taught only
boxes, and held-out photos show that it works about as well, they are instead classified from the
patches under their upper and lower halves, with no further pass of a network.

**Tiling.** A photo is searched again in up to 100 overlapping tiles in two cases: it shows a crowd
of objects under half the taught size; or it has far more pixels than the training photos, and only
a closer view gives a confident detection. Each tile takes as long as a photo.

**Text prompts.** With `--words`, objectness is OWL-ViT's own probability, and the threshold is
relative to each photo's best box. A photo whose best is under 0.02 is empty, and a box around the
whole photo needs 0.1. With neither boxes nor words, the prompts are "an object" and the classes'
names.
"""
