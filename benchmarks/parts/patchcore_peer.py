"""anomalib's PatchCore with its defaults. It reads a job of `flaws.py`, and prints the scores."""

import json
import sys

import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore

job = json.load(sys.stdin)
patchcore = Patchcore(backbone=job["backbone"])
model, prepare = patchcore.model, patchcore.pre_processor.transform
extract, features, scores = model.feature_extractor.forward, {}, []


def run(path: str) -> object:
    """Each photo goes through the backbone once."""
    pixels = prepare(read_image(path, as_tensor=True))[None]
    if path not in features:
        features[path] = extract(pixels)
    model.feature_extractor.forward = lambda _: features[path]
    return model(pixels)


torch.manual_seed(0)
with torch.no_grad():
    for lesson in job["lessons"]:
        model.train()
        model.feature_extractor.eval()
        for path in lesson:
            run(path)
        model.subsample_embedding(patchcore.coreset_sampling_ratio)
        model.eval()
        scores.append([float(run(path).pred_score) for path in job["asked"]])
print(json.dumps(scores))
