"""The peer of `owlvit.py`: OWL-ViT in `transformers`. It needs neither JAX nor this package.

For each line of its input, it looks at the pixels in PIXELS.npy and prints the seconds. At first it
writes its outputs to OUT.npz.
"""

import sys
import time

import numpy as np


def main(pixels_file: str, out: str) -> None:
    import torch
    import transformers

    name = "google/owlvit-base-patch32"
    model = transformers.OwlViTForObjectDetection.from_pretrained(name).eval()
    processor = transformers.AutoProcessor.from_pretrained(name)
    given = processor(
        text=["a photo of a chess piece"], images=np.load(pixels_file), return_tensors="pt"
    )
    with torch.inference_mode():
        found = model(**given)
        np.savez(out, boxes=found.pred_boxes[0], logits=found.logits[0, :, 0])
        print("ready", flush=True)
        for _ in sys.stdin:
            start = time.perf_counter()
            tokens = model.image_embedder(given.pixel_values)[0]
            model.box_predictor(tokens.flatten(1, 2), tokens)
            model.class_predictor(tokens.flatten(1, 2))
            print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
