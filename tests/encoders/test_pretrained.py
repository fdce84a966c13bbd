import dataclasses
import json

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from support import REFERENCE, flip_a_bit, picture, weights_of

from knowe_jax import Classifier, InputError
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.catalogue import PUBLISHED
from knowe_jax.encoders.embed import embed, embed_each
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.weights.hub import HubError, HubFile
from knowe_jax.storage.files import file_sha256


def check_against_pytorch(encoder, name):
    reference = np.load(REFERENCE / "encoders.npz")
    features = embed(encoder, [reference["picture"]], open_picture)[0]
    assert np.linalg.norm(features - reference[name]) < 1e-4 * np.linalg.norm(reference[name])


@pytest.mark.parametrize("name", [name for name in PUBLISHED if "siglip" not in name])
def test_features_match_pytorch(name):
    weights_of(name)
    check_against_pytorch(open_encoder(name), name)


@pytest.mark.parametrize("name", ["dinov2-small", "resnet18"])
def test_a_local_folder_of_weights_is_recognised(name, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(weights_of(name).read_bytes())
    check_against_pytorch(open_encoder(str(tmp_path)), name)
    stated = {"input_size": [3, 160, 160], "mean": [0.5] * 3, "std": [0.1] * 3, "crop_pct": 0.8}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": stated}))
    shape = open_encoder(str(tmp_path)).preprocessing
    assert (shape.width, shape.std, shape.crop) == (160, (0.1,) * 3, 0.8)


def test_a_dinov2_saved_with_its_classifier_is_recognised(tmp_path):
    plain = safetensors.numpy.load_file(weights_of("dinov2-small"))
    tensors = {f"dinov2.{name}": array for name, array in plain.items()}
    tensors["classifier.weight"] = np.ones((5, 768), jnp.bfloat16)
    tensors["classifier.bias"] = np.ones(5, np.float32)
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    check_against_pytorch(open_encoder(str(tmp_path)), "dinov2-small")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra.weight": np.ones(3, np.float32)}, "no place for: extra.weight"),
        ({"layer2.0.bn1.running_var": None}, "no weights for: layer2.0.bn1.var"),
        ({"bn1.bias": np.ones(3, np.float32)}, "wrong shape for: bn1.bias"),
        ({"bn1.bias": np.full(64, np.nan, np.float32)}, "not finite in: bn1.bias"),
        ({"layer1.0.conv1.weight": None}, "neither a transformers DINOv2 nor a timm ResNet"),
    ],
)
def test_an_unmapped_or_missing_weight_is_an_error(tmp_path, change, message):
    tensors = safetensors.numpy.load_file(weights_of("resnet18")) | change
    safetensors.numpy.save_file(
        {k: v for k, v in tensors.items() if v is not None}, tmp_path / "model.safetensors"
    )
    with pytest.raises(InputError, match=message):
        open_encoder(str(tmp_path))


def test_the_hub_cache_is_used_offline_and_checked(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    path = tmp_path / "models--a--b" / "snapshots" / ("0" * 40) / "model.safetensors"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"weights")
    file = HubFile("a/b", "0" * 40, file_sha256(path))
    assert file.fetch() == path
    flip_a_bit(path)
    with pytest.raises(InputError, match=r"are damaged\. Delete"):
        file.fetch()
    with pytest.raises(HubError, match="Cannot download a/c"):
        dataclasses.replace(file, repository="a/c").fetch()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dinov2", "Did you mean 'dinov2-"),
        ("narrow", "no published weights"),
        ("no/such", "not a folder with"),
    ],
)
def test_a_wrong_encoder_is_explained(name, message, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=message):
        open_encoder(name)


@pytest.mark.parametrize("size", [(1, 1), (2, 60_000), (333, 224), (225, 1001)])
def test_any_shape_of_picture_is_prepared(size):
    for published in PUBLISHED.values():
        pixels = published.preprocessing.prepare(Image.new("RGB", size, (9, 99, 199)))
        assert pixels.shape == (224, 224, 3) and (pixels == (9, 99, 199)).all()


def test_decoding_stays_a_few_batches_ahead(tiny_encoder):
    opened, image = [], picture(0)
    features = embed_each(
        open_encoder(str(tiny_encoder)), range(5000), lambda i: opened.append(i) or image
    )
    next(features)
    assert len(opened) <= 6 * 64


def test_photos_get_the_larger_default_size_and_embeddings_the_encoders_own():
    weights_of("dinov2-small")
    assert "at 308 px" in Classifier.fit([picture(0)], ["a"]).encoder
    assert "at 224 px" in Classifier.fit(np.ones(384), ["a"], encoder="dinov2-small").encoder
