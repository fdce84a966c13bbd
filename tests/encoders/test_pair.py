"""Two encoders as one, against each of them alone."""

import shutil

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from support import unit, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.siglip.text import embed_texts, logit_scale_and_bias
from knowe_jax.encoders.view import View

GRIDS = np.random.default_rng(0).integers(0, 256, (6, 3, 3, 3), np.uint8)
PICTURES = [Image.fromarray(grid).resize((64, 64)) for grid in GRIDS]


def features(encoder):
    return unit(embed(encoder, PICTURES, lambda image: image))


@pytest.mark.parametrize("view", [View(), View(crop=0.75, mirror=True)])
def test_each_part_gives_what_it_would_alone(tiny_siglip, tiny_encoder, view):
    names = str(tiny_encoder), str(tiny_siglip)
    other, reader = (open_encoder(name).with_view(view) for name in names)
    pair = open_encoder("+".join(names)).with_view(view)
    both, alone = features(pair), np.c_[0.6 * features(other), features(reader)] / np.hypot(0.6, 1)
    apart = np.linalg.norm(alone - alone.mean(0), axis=1).min()
    assert np.linalg.norm(both - alone, axis=1).max() < apart / 4

    def fits(encoder, rows):
        scale, bias = logit_scale_and_bias(encoder)
        return scale * rows @ unit(embed_texts(encoder, ["a pear", "milk"])).T + bias

    np.testing.assert_allclose(fits(pair, alone), fits(reader, features(reader)), atol=1e-4)


def test_a_size_is_for_the_part_that_is_no_siglip_and_dinov2_keeps_its_usual_one():
    name = "siglip2-base+dinov2-small"
    pair = open_encoder(name).with_view(View.of_model(name, None, False, of_photos=True))
    assert [part.preprocessing.width for part in (*pair.parts, pair)] == [224, 308, 352]
    assert pair.is_on_hub and pair.dim == 768 + 384
    with pytest.raises(InputError, match="dinov2-small"):
        open_encoder("siglip2-base+dinov2-smal")
    with pytest.raises(InputError, match="two different encoders"):
        open_encoder("resnet18+resnet18")


def test_a_model_of_two_is_stored_whole_taught_and_exported(
    knowe, tiny_siglip, tiny_encoder, tmp_path
):
    write_photos(tmp_path / "photos")
    copies = [shutil.copytree(x, tmp_path / x.name) for x in (tiny_siglip, tiny_encoder)]
    name = "+".join(map(str, copies))
    assert knowe("new", "photos", "--model=shop", "--encoder", name).status == 0
    before = Classifier.load("shop").embed(PICTURES)
    for copy in copies:
        shutil.rmtree(copy)
    model = Classifier.update("shop", lambda x: x.teach(names=["milk/soya"]))
    assert "px (own weights" in knowe("info", "--model=shop").out and " + narrow" in model.encoder
    np.testing.assert_array_equal(Classifier.load("shop").embed(PICTURES), before)
    assert model.pooled("shop").photo_counts == model.photo_counts

    model.export("shop.onnx")
    pixels = np.stack([model._contents.encoder.preprocessing.prepare(x) for x in PICTURES])
    probabilities, _ = onnxruntime.InferenceSession("shop.onnx").run(None, {"pixels": pixels})
    wanted = [answer.confidence for answer in model.predict(PICTURES)]
    np.testing.assert_allclose(probabilities.max(1), wanted, atol=1e-3)


def test_a_run_takes_two_and_its_folder_gives_them_to_a_model(
    knowe, tiny_siglip, tiny_encoder, tmp_path
):
    for seed, split in enumerate(("train", "test")):
        write_photos(tmp_path / "photos" / split, count=4, seed=seed)
    settings = {"sessions__ways": 2, "sessions__shots": 2, "sessions__queries": 2, "seeds": 0}
    settings |= {"encoder__name": f"{tiny_siglip}+{tiny_encoder}", "encoder__image_size": 0}
    outcome = knowe("run", "photos", "--data=photos", "--out=out", methods="tree", **settings)
    assert outcome.status == 0, outcome.err
    assert Classifier.new("photos/train", encoder="out").embed(PICTURES).shape == (6, 32 + 24)
