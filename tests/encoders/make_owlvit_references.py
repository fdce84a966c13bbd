"""Record what `transformers` makes of one picture and a few texts, layer by layer.

pip install torch transformers scipy
PYTHONPATH=tests python tests/encoders/make_owlvit_references.py
"""

import tempfile
from pathlib import Path

import numpy as np
import owlvit_support as tiny
from PIL import Image

HERE = Path(__file__).parent
TEXTS = ["A photo of an apple.", "Mjölk 3% it's 42", "青森", "", "very long name, " * 5]


def main(folder):
    import transformers  # Here, since pytest imports this file and has no PyTorch.

    tiny.write_owlvit(folder)
    tower = {"intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": tiny.HEADS}
    images = {"hidden_size": tiny.WIDTH, "image_size": tiny.SIDE, "patch_size": tiny.PATCH}
    texts = {"hidden_size": tiny.TEXT_WIDTH, "vocab_size": len(tiny.TOKENS)}
    config = transformers.OwlViTConfig(
        vision_config=tower | images, text_config=tower | texts, projection_dim=tiny.TEXT_WIDTH
    )
    model = transformers.OwlViTForObjectDetection.from_pretrained(folder, config=config)
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, pad_token="!")
    given = tokenizer(
        TEXTS, padding="max_length", max_length=16, truncation=True, return_tensors="pt"
    )
    picture = Image.fromarray(np.load(HERE.parent / "reference" / "encoders.npz")["picture"])
    processor = transformers.OwlViTImageProcessorPil(size={"height": tiny.SIDE, "width": tiny.SIDE})
    layers = []
    for layer in model.owlvit.vision_model.encoder.layers:
        layer.register_forward_hook(lambda _, __, out: layers.append(out[0]))
    found = model(**given, **processor(picture, return_tensors="pt"))
    arrays = {f"layers.{number}": x for number, x in enumerate(layers)} | {
        "tokens": given.input_ids,
        "vectors": found.text_embeds[0],
        "boxes": found.pred_boxes[0],
        "logits": found.logits[0],
    }
    arrays = {name: x.detach().numpy() for name, x in arrays.items()}
    np.savez_compressed(HERE / "owlvit.npz", texts=TEXTS, **arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
