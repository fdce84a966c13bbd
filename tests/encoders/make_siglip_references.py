"""Record what `transformers` makes of one picture and a few texts, for the tests of SigLIP.

pip install torch transformers sentencepiece
PYTHONPATH=tests python tests/encoders/make_siglip_references.py
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import sentencepiece
from PIL import Image
from siglip_support import write_siglip

HERE = Path(__file__).parent
PICTURE = Image.fromarray(np.load(HERE.parent / "reference" / "encoders.npz")["picture"])
TEXTS = [
    "A photo of Granny Smith apple.",
    "Mjölk 3% – Arla  Ekologisk",
    "Яблоко ΟΔΟΣ",
    "青森のりんご 苹果 사과",
    "تفاحة حمراء सेब",
    "🍎 SKU-0042\n\tx",
    " <b>it's_a</b>▁(test) ",
    "",
    "very long name, " * 30,
]


def tokens(tokenizer):
    options = {"padding": "max_length", "max_length": 64, "truncation": True}
    return tokenizer([text.lower() for text in TEXTS], **options, return_tensors="pt").input_ids


def features(model, processor, tokenizer):
    own = processor(PICTURE, return_tensors="pt")
    other = processor(PICTURE, size={"height": 52, "width": 52}, return_tensors="pt")
    return {
        "tokens": tokens(tokenizer).int(),
        "texts": model.text_model(tokens(tokenizer)).pooler_output,
        "image": model.vision_model(**own).pooler_output[0],
        "image-52": model.vision_model(**other, interpolate_pos_encoding=True).pooler_output[0],
    }


def read_by(classifier, processor):
    """Return what a classifier's last layer is given."""
    given = []
    classifier.classifier.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    classifier(**processor(PICTURE, return_tensors="pt"))
    return given[0][0]


def main(folder):
    import transformers  # Here, since pytest imports this file and has no PyTorch.

    name = "google/siglip2-base-patch16-224"
    found = {
        "base": features(
            transformers.AutoModel.from_pretrained(name),
            transformers.AutoImageProcessor.from_pretrained(name, backend="pil"),
            transformers.AutoTokenizer.from_pretrained(name),
        )
    }
    write_siglip(folder)
    tokenizer = transformers.GemmaTokenizer.from_pretrained(folder, add_eos_token=True)
    tokenizer.padding_side, tokenizer.add_bos_token = "right", False
    processor = transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32}, resample=2)
    found["tiny"] = features(transformers.AutoModel.from_pretrained(folder), processor, tokenizer)

    classifier = transformers.AutoModelForImageClassification.from_pretrained(folder)
    found["classifier"] = {"image": read_by(classifier, processor)}

    # As the first SigLIP: its tokenizer and bicubic resizing. Also the config's other choices.
    config = json.loads((folder / "config.json").read_text())
    for tower in ("vision_config", "text_config"):
        config[tower] |= {"hidden_act": "gelu", "layer_norm_eps": 0.01, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(text.lower() for text in TEXTS[:3] + TEXTS[-1:]),
            model_writer=file,
            **{"vocab_size": 36, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
            normalization_rule_name="identity",
            minloglevel=2,
        )
    processor.resample = 3
    tokenizer = transformers.SiglipTokenizer(str(folder / "spiece.model"))
    found["first"] = features(transformers.AutoModel.from_pretrained(folder), processor, tokenizer)

    arrays = {
        f"{x}/{part}": y.detach().numpy() for x, own in found.items() for part, y in own.items()
    }
    arrays["spiece.model"] = np.fromfile(folder / "spiece.model", np.uint8)
    np.savez_compressed(HERE / "siglip.npz", texts=TEXTS, **arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
