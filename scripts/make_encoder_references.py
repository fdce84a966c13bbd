"""Record what the PyTorch originals, with their own preprocessing, make of one picture.

pip install torch torchvision timm transformers
python scripts/make_encoder_references.py tests/reference/encoders.npz
"""

import sys

import numpy as np
import timm
import torch
import transformers
from PIL import Image


@torch.no_grad()
def main(target: str) -> None:
    blobs = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    picture = Image.fromarray(blobs).resize((71, 48), Image.Resampling.LANCZOS)
    arrays = {"picture": np.asarray(picture)}
    for name in ("dinov2-small", "dinov2-base"):
        processor = transformers.AutoImageProcessor.from_pretrained(
            f"facebook/{name}", backend="pil"
        )
        model = transformers.AutoModel.from_pretrained(f"facebook/{name}").eval()
        arrays[name] = model(**processor(picture, return_tensors="pt")).pooler_output[0].numpy()
    for name in ("resnet18", "resnet50"):
        model = timm.create_model(f"{name}.a1_in1k", pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        arrays[name] = model(transform(picture)[None])[0].numpy()
    np.savez_compressed(target, **arrays)


if __name__ == "__main__":
    main(sys.argv[1])
