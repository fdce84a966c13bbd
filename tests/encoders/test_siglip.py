"""`siglip.npz` holds what `transformers` gives, from `make_siglip_references.py`."""

import gc
import hashlib
import json
import logging
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from siglip_support import write_siglip
from support import REFERENCE, picture, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.store.folder import read_model
from knowe_jax.config.schema import Config
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.pair import load_encoder
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.siglip.text import embed_texts
from knowe_jax.encoders.siglip.tokens import open_tokenizer
from knowe_jax.encoders.view import View
from knowe_jax.encoders.weights.hub import HubError
from knowe_jax.errors import DamagedError

EXPECTED = dict(np.load(Path(__file__).with_name("siglip.npz")))
TEXTS = EXPECTED["texts"].tolist()
PICTURE = np.load(REFERENCE / "encoders.npz")["picture"]
TABLE = "text_model.embeddings.token_embedding.weight"


def assert_close(found, name, tolerance=1e-4):
    error = np.linalg.norm(found - EXPECTED[name], axis=-1)
    assert (error < tolerance * np.linalg.norm(EXPECTED[name], axis=-1)).all()


def image_features(encoder):
    return embed(encoder, [PICTURE], open_picture)[0]


def check_against_transformers(encoder, name):
    assert encoder.reads_text
    assert_close(image_features(encoder), f"{name}/image")
    assert_close(embed_texts(encoder, TEXTS), f"{name}/texts")
    (tokenizer,) = encoder.weights.paths([encoder.weights.tokenizer_file])
    np.testing.assert_array_equal(
        open_tokenizer(tokenizer).tokens(TEXTS, 64), EXPECTED[f"{name}/tokens"]
    )


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def edit_weights(folder, change):
    path = folder / "model.safetensors"
    safetensors.numpy.save_file(safetensors.numpy.load_file(path) | change, path)


def keep_weights(folder, is_kept, dropped_prefix=""):
    path = folder / "model.safetensors"
    tensors = safetensors.numpy.load_file(path)
    kept = {name.removeprefix(dropped_prefix): tensors[name] for name in filter(is_kept, tensors)}
    safetensors.numpy.save_file(kept, path)


def flip_a_bit_of(path, name):
    content = bytearray(path.read_bytes())
    content[content.index(safetensors.numpy.load_file(path)[name].tobytes())] ^= 1
    path.write_bytes(content)


@pytest.fixture
def folder(tmp_path):
    return write_siglip(tmp_path / "checkpoint")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache of the Hub, and no network. It gives the place of a/b's one revision."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path / "models--a--b" / "snapshots" / ("1" * 40)


def test_the_published_checkpoint_matches_transformers():
    encoder = open_encoder("siglip2-base")
    try:
        encoder.weights.paths(encoder.weights.files)
    except HubError as error:
        pytest.skip(f"the Hugging Face Hub is out of reach: {error}")
    check_against_transformers(encoder, "base")


@pytest.mark.parametrize("shards", [1, 3])
def test_a_folder_matches_transformers(tmp_path, shards):
    check_against_transformers(open_encoder(str(write_siglip(tmp_path, shards=shards))), "tiny")


def test_the_first_siglips_tokenizer_and_other_settings_match_transformers(folder):
    other = {"hidden_act": "gelu", "layer_norm_eps": 0.01, "num_attention_heads": 2}
    edit_config(folder, lambda x: [x[f"{y}_config"].update(other) for y in ("vision", "text")])
    EXPECTED["spiece.model"].tofile(folder / "spiece.model")
    (folder / "processor_config.json").write_text('{"image_processor": {"resample": 3}}')
    open_encoder(str(folder)).save(folder / "saved.safetensors")
    check_against_transformers(load_encoder(folder / "saved.safetensors"), "first")


def test_weights_in_bfloat16_are_read(tmp_path):
    encoder = open_encoder(str(write_siglip(tmp_path, dtype=jnp.bfloat16)))
    assert_close(image_features(encoder), "tiny/image", tolerance=0.03)
    assert_close(embed_texts(encoder, TEXTS), "tiny/texts", tolerance=0.03)


def test_another_image_size_matches_transformers_or_is_refused(tiny_siglip):
    encoder = open_encoder(str(tiny_siglip))
    assert_close(image_features(encoder.with_view(View(52))), "tiny/image-52")
    coarse = replace(encoder, settings=replace(encoder.settings, patch_size=32))
    with pytest.raises(InputError, match="at least 32"):
        coarse.with_view(View(16))


def test_a_size_that_a_config_chose_for_dinov2_passes_siglip_by():
    config = Config().updated({"encoder.name": "siglip2-base", "encoder.image_size": 308})
    assert View.of_run(config).size == 0
    assert View.of_run(config.updated({"data.image_size": 112})).size == 112


def test_texts_keep_their_order_and_the_tower_is_let_go(tiny_siglip):
    encoder, order = open_encoder(str(tiny_siglip)), [8, 0, 3, 0, 1, 2, 7, 6, 5, 4]
    expected = embed_texts(encoder, TEXTS)[order]
    gc.collect()
    before = len(jax.live_arrays())
    found = embed_texts(encoder, [TEXTS[i] for i in order])
    gc.collect()
    assert len(jax.live_arrays()) <= before
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, expected)
    assert embed_texts(encoder, []).shape == (0, 32)
    assert np.isfinite(embed_texts(encoder, ["caf\udce9"])).all()


def test_a_classifier_gives_the_features_that_it_was_trained_on(folder, tmp_path):
    keep_weights(folder, lambda name: name.startswith("vision_model."))
    last = {"classifier.weight": np.ones((3, 32), np.float32), "classifier.bias": np.ones(3, "f")}
    edit_weights(folder, last)
    edit_config(folder, lambda x: x.update(architectures=["SiglipForImageClassification"]))
    Classifier.fit([picture(0)], ["a"], encoder=folder, texture=False).save(tmp_path / "model")
    assert_close(image_features(read_model(tmp_path / "model").encoder), "classifier/image")


def test_a_tower_with_no_pooling_head_gives_its_mean_token_which_no_text_matches(folder):
    keep_weights(folder, lambda name: not name.startswith("vision_model.head."))
    with pytest.raises(InputError, match="no weights for: head"):
        open_encoder(str(folder))
    edit_config(folder, lambda x: x["vision_config"].update(vision_use_head=False))
    encoder = open_encoder(str(folder))
    assert_close(image_features(encoder), "classifier/image")
    assert not encoder.reads_text


@pytest.mark.parametrize("dropped", ["", "vision_model."])  # `transformers` writes both.
def test_an_image_tower_alone_reads_no_text(folder, dropped):
    keep_weights(folder, lambda name: name.startswith("vision_model."), dropped)
    edit_config(folder, lambda x: x.update(x["vision_config"], model_type="siglip_vision_model"))
    assert_close(image_features(open_encoder(str(folder))), "tiny/image")
    for encoder in (open_encoder(str(folder)), open_encoder("dinov2-small")):
        assert not encoder.reads_text
        with pytest.raises(InputError, match=r"cannot read text\. Use siglip2-base"):
            embed_texts(encoder, ["apple"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(model_type="siglip2"), "NaFlex .* such as siglip2-base"),
        (lambda x: x.update(model_type="siglip_text_model"), "no image tower"),
        (lambda x: x["vision_config"].update(hidden_act="relu"), "activation relu"),
        (lambda x: x["vision_config"].update(patch_size=0), "patch_size must be a count"),
        (lambda x: x["vision_config"].update(num_attention_heads=5), "must divide"),
        (lambda x: x["vision_config"].update(num_hidden_layers=1), "no place for"),
        (lambda x: x["text_config"].update(num_hidden_layers=3), "no weights for: layers.2"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(folder, change, message):
    edit_config(folder, change)
    with pytest.raises(InputError, match=message):
        open_encoder(str(folder))


def test_incomplete_files_are_refused(tmp_path, folder):
    next(write_siglip(tmp_path / "shards", shards=2).glob("*-00002-of-*")).unlink()
    with pytest.raises(InputError, match="has no model-00002"):
        open_encoder(str(tmp_path / "shards"))
    edit_weights(folder, {TABLE: np.ones((9, 32), np.float32)})
    with pytest.raises(InputError, match="more tokens than"):
        embed_texts(open_encoder(str(folder)), ["apple"])
    (folder / "tokenizer.json").write_text("{")
    with pytest.raises(InputError, match="Cannot read the tokenizer"):
        embed_texts(open_encoder(str(folder)), ["apple"])
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cut short\. Fetch it again"):
        open_encoder(str(folder))


def test_each_tower_notices_damage_and_images_need_no_text_tower(folder):
    encoder = open_encoder(str(folder))
    flip_a_bit_of(folder / "model.safetensors", TABLE)
    assert_close(image_features(encoder), "tiny/image")
    with pytest.raises(DamagedError, match=r"Copy model\.safetensors"):
        embed_texts(encoder, ["apple"])
    flip_a_bit_of(folder / "model.safetensors", "vision_model.head.probe")
    with pytest.raises(DamagedError, match=r"Copy model\.safetensors"):
        image_features(replace(encoder))


def test_a_model_moves_with_its_checkpoint_which_is_written_once(folder, tmp_path):
    Classifier.fit([picture(0)], ["a"], encoder=folder, texture=False).save(tmp_path / "first")
    shutil.rmtree(folder)
    model = (tmp_path / "first").rename(tmp_path / "moved")
    (copy,) = model.glob("encoder-*/model.safetensors")
    before = copy.stat()
    Classifier.load(model).teach([picture(1, (200, 0, 0))], ["b"]).save(model)
    assert (copy.stat().st_ino, copy.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    Classifier.load(model).save(tmp_path / "other")
    check_against_transformers(read_model(tmp_path / "other").encoder, "tiny")

    code = f"import sys, knowe_jax.main as m; m.main(['info', '--model', {str(model)!r}])"
    code += "; assert 'jax' not in sys.modules"
    assert b"siglip at 32 px" in subprocess.check_output([sys.executable, "-c", code])
    copy.unlink()
    with pytest.raises(InputError, match=r"model\.safetensors is missing"):
        Classifier.load(model)


def test_replacing_a_model_repairs_or_removes_its_checkpoint(knowe, folder, tiny_encoder):
    fit = ("fit", write_photos(Path("photos"), count=1), "--model=shop", "--overwrite", "--encoder")
    assert knowe(*fit, folder).status == 0
    (copy,) = Path("shop").glob("encoder-*/model.safetensors")
    flip_a_bit_of(copy, "vision_model.head.probe")
    knowe("predict", "photos", "--model=shop").refused("is damaged", "model.safetensors")
    assert knowe(*fit, folder).status == 0
    assert knowe("predict", "photos", "--model=shop").status == 0
    assert knowe(*fit, tiny_encoder).status == 0
    assert not copy.parent.exists()


def test_a_hub_id_is_pinned_and_nothing_is_copied(hub, tmp_path):
    write_siglip(hub)
    absent = hub.parents[1] / ".no_exist" / hub.name
    for path in (absent / "preprocessor_config.json", absent / "processor_config.json"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (hub.parents[1] / "refs").mkdir()
    (hub.parents[1] / "refs" / "main").write_text(hub.name)
    assert open_encoder("a/b").fingerprint == open_encoder(f"a/b@{hub.name}").fingerprint
    Classifier.fit([picture(0)], ["a"], encoder="a/b", texture=False).save(tmp_path / "model")
    assert not list((tmp_path / "model").glob("encoder*"))
    encoder = read_model(tmp_path / "model").encoder
    assert str(encoder) == "siglip at 32 px (a/b at 1111111)"
    sha256 = hashlib.sha256((hub / "model.safetensors").read_bytes()).hexdigest()
    assert encoder.weights.files["model.safetensors"] == sha256
    check_against_transformers(encoder, "tiny")
    flip_a_bit_of(hub / "model.safetensors", "vision_model.head.probe")
    with pytest.raises(DamagedError, match=r"are damaged\. Delete"):
        image_features(replace(encoder))
    (hub / "tokenizer.json").unlink()  # Out of reach is not the same as absent.
    with pytest.raises(HubError, match="Cannot download a/b"):
        open_encoder("a/b")


def test_the_size_is_said_before_the_download_and_asking_loads_nothing(hub, caplog):
    encoder = open_encoder("siglip2-base")
    assert encoder.reads_text and encoder.dim == 768
    with caplog.at_level(logging.INFO, "knowe_jax"), pytest.raises(HubError):
        image_features(encoder)
    assert "1.5 GB, three quarters of it the text tower" in caplog.text
