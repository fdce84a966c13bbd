"""Exported files in ONNX Runtime, against `Classifier.predict`."""

import errno
import functools
import http.server
import json
import re
import subprocess
import sys
import threading
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pillow_heif
import pyarrow.parquet as pq
import pytest
from browser_support import browser  # noqa: F401
from PIL import Image
from support import ROOT, frame, picture, unit

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.embedding import texts as reading
from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.catalogue import FAMILIES, build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.preprocessing import IMAGENET, Preprocessing
from knowe_jax.errors import KnoweError
from knowe_jax.export import assembly, int8, primitives
from knowe_jax.export.metadata import metadata

DIM = 32
# Ragged, with a parent that has photos of its own and one that has none.
LABELS = ["fruit", "fruit/apple/gala", "fruit/apple/cox", "fruit/päron", "milk"]
RANDOM = np.random.default_rng(0)
CENTRES = dict(zip(LABELS, 1 + 0.4 * RANDOM.normal(size=(len(LABELS), DIM)), strict=True))
EXAMPLE, _, OPENCV_EXAMPLE, WEB_EXAMPLE = re.findall(
    r"```(?:python|js)\n(.*?)```", (ROOT / "docs/using/export.md").read_text(), re.S
)
RUNTIMES = ROOT / "build/runtimes"


def embeddings(count, seed):
    labels = LABELS * count
    noise = np.random.default_rng(seed).normal(size=(len(labels), DIM))
    return (np.stack([CENTRES[x] for x in labels]) + 0.6 * noise).astype(np.float32), labels


def pictures(count, seed, side=32):
    grids = np.random.default_rng(seed).integers(0, 256, (count, 3, 3, 3), np.uint8)
    return np.stack([Image.fromarray(grid).resize((side, side)) for grid in grids])


def run(path, rows):
    session = onnxruntime.InferenceSession(path)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    name = "pixels" if rows.dtype == np.uint8 else "embeddings"
    return list(map(tuple, classes)), *session.run(["probabilities", "familiarity"], {name: rows})


def assert_agrees(model, path, rows, tolerance=1e-3, given=None):
    classes, probabilities, familiarity = run(path, rows)
    answers = model.predict(rows if given is None else given, top=100)
    wanted = [{x.lineage: x.confidence for x in answer.top} for answer in answers]
    wanted = np.array([[row.get(x, 0) for x in classes] for row in wanted])
    assert classes == sorted(model.photo_counts)
    assert np.ptp(wanted, axis=0).max() > 0.05, "answers that are all alike would prove little"
    np.testing.assert_allclose(probabilities, wanted, atol=tolerance)
    np.testing.assert_allclose(familiarity, [x.familiarity for x in answers], atol=tolerance)


def assert_suits_opencv(path):
    """Without OpenCV at hand, look for what its version 4 is known to refuse."""
    graph = onnx.load(path).graph
    assert not {"And", "Or", "Shape", "EyeLike"} & {node.op_type for node in graph.node}
    assert onnx.TensorProto.BOOL not in {constant.data_type for constant in graph.initializer}


def needs(name):
    return pytest.mark.skipif(not (RUNTIMES / name).exists(), reason=f"Run .ci/runtimes for {name}")


def with_opencv(program, folder):
    script = f"import sys; sys.path.insert(0, {str(RUNTIMES)!r})\n{program}"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def random_encoder(name, shape, **options):
    settings, random = EncoderSettings(name, **options), np.random.default_rng(0)
    images = np.zeros((1, shape.height, shape.width, len(shape.mean)), np.float32)

    def drawn(path, leaf):
        values = random.random(leaf.shape, np.float32) - np.float32(0.5)
        if path[-1].key == "kernel":
            return values * np.float32(3 * np.prod(leaf.shape[:-1]) ** -0.5)
        return values / 5 + (path[-1].key in ("scale", "var", "layer_scale1", "layer_scale2"))

    form = jax.eval_shape(build_network(settings).init, jax.random.key(0), images)
    return Encoder(settings, shape, jax.tree.map_with_path(drawn, form))


@pytest.fixture(scope="module")
def shop():
    return Classifier.new(*embeddings(8, seed=0))


@pytest.fixture(scope="module")
def shop_file(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "new folder" / "shop.onnx"
    shop.export(path)
    return path


@pytest.mark.parametrize("count", [1, 40])
def test_a_model_of_embeddings_answers_as_predict_does(shop, shop_file, count):
    assert_agrees(shop, shop_file, embeddings(count, seed=1)[0])


def test_a_parent_of_hundreds_of_photos_answers_as_predict_does(tmp_path):
    (few, labels), (many, kinds) = embeddings(1, seed=0), embeddings(100, seed=2)
    fruit = many[np.char.startswith(kinds, "fruit")]
    model = Classifier.new(np.r_[few, fruit], labels + ["fruit"] * len(fruit))
    model.export(tmp_path / "large.onnx")
    assert_agrees(model, tmp_path / "large.onnx", embeddings(8, seed=1)[0])
    assert_suits_opencv(tmp_path / "large.onnx")


def test_the_file_is_standard_onnx_and_takes_an_empty_batch(shop_file):
    model = onnx.load(shop_file)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert run(shop_file, np.zeros((0, DIM), np.float32))[1].shape == (0, 6)
    assert [path.name for path in shop_file.parent.iterdir()] == ["shop.onnx"]


def test_a_forgotten_class_has_no_column_and_a_moved_one_its_new_path(shop, tmp_path):
    model = shop.forget("gala").move("milk", "dairy/")
    model.export(tmp_path / "shop.onnx")
    assert_agrees(model, tmp_path / "shop.onnx", embeddings(5, seed=1)[0])


@pytest.mark.parametrize("has_photos", [True, False])
def test_names_count_as_they_do_in_predict(has_photos, tiny_siglip, tmp_path, monkeypatch):
    """The names point to the photos' features, or the head would give them no weight."""
    taught, asked, path = pictures(5, seed=0), pictures(8, seed=1), tmp_path / "shop.onnx"
    words = ["gala", "cox", "päron", "milk", "kefir"]
    features = unit(Classifier.new(taught, words, encoder=tiny_siglip).embed(taught))

    def embed_texts(_, texts):
        return unit(np.array([[x in text for x in words] for text in texts]) @ features + 1e-3)

    monkeypatch.setattr(reading, "embed_texts", embed_texts)
    monkeypatch.setattr(reading, "logit_scale_and_bias", lambda _: (10.0, -9.0))
    lesson = (taught[:4], LABELS[1:]) if has_photos else ()
    names = ["milk/kefir", *([] if has_photos else LABELS[1:4])]
    model = Classifier.new(*lesson, names=names, encoder=tiny_siglip, mirror=not has_photos)
    model.export(path)
    assert_agrees(model, path, np.concatenate([taught, asked])[3:11])
    assert str(tiny_siglip.parent).encode() not in path.read_bytes()


@pytest.mark.parametrize("name", ["dinov2-small", "resnet18", "resnet12", "resnet9"])
def test_each_family_of_encoders_answers_as_predict_does(name, tmp_path, monkeypatch):
    """SigLIP and `narrow` have tests of their own."""
    assert len(FAMILIES) == 6, "a new family needs a test here"
    # Only resnet9 has widths. With these, as in the others, the encoder far outweighs the head.
    encoder = random_encoder(
        name, replace(IMAGENET, height=32, width=32), widths=(64, 128, 320, 256)
    )
    monkeypatch.setattr("knowe_jax.classifier.lessons.first.open_encoder", lambda *_: encoder)
    model = Classifier.new(pictures(8, seed=0), (LABELS * 2)[:8], encoder=name, image_size=32)
    model.export(tmp_path / "shop.onnx")
    assert_agrees(model, tmp_path / "shop.onnx", pictures(8, seed=1))
    assert_suits_opencv(tmp_path / "shop.onnx")
    weights = sum(leaf.nbytes for leaf in jax.tree.leaves(encoder.weights))
    assert (tmp_path / "shop.onnx").stat().st_size < 1.1 * weights


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """A model of grey photos, as a run on Fashion-MNIST would give, saved and exported."""
    folder = tmp_path_factory.mktemp("narrow")
    shape = Preprocessing(16, 16, (0.4,), (0.3,), crop=0.8)
    random_encoder("narrow", shape).save(folder / "encoder.safetensors")
    model = Classifier.new(pictures(8, seed=0), (LABELS * 2)[:8], encoder=folder, mirror=True)
    model.save(folder / "shop")
    model.export(folder / "shop.onnx")
    return model, folder


def test_the_example_in_the_docs_runs_without_jax(narrow):
    model, folder = narrow
    exif = Image.Exif()
    exif[0x0112] = 6  # On its side.
    Image.fromarray(pictures(1, seed=2)[0]).resize((50, 37)).save(folder / "photo.jpg", exif=exif)
    barred = ["jax", "jaxlib", "flax", "onnx", "knowe_jax"]
    script = f"import sys; sys.modules.update(dict.fromkeys({barred}))\n{EXAMPLE}"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    (answer,), (label, *numbers) = model.predict(folder / "photo.jpg"), done.stdout.decode().split()
    assert label == "/".join(answer.lineage)
    wanted = [answer.confidence, answer.familiarity]
    assert list(map(float, numbers)) == pytest.approx(wanted, abs=1e-3)
    assert len(EXAMPLE.splitlines()) <= 15


@pytest.mark.parametrize(
    "shape",
    [
        replace(IMAGENET, crop=0.95, round_offsets=True, whole_from=1.9),
        replace(IMAGENET, height=308, width=308, crop=224 / 256, whole_from=1.9),
        replace(IMAGENET, whole_from=1.0, bicubic=True),
        Preprocessing(20, 28, (0.5,), (0.5,)),
    ],
)
def test_the_example_resizes_exactly_as_the_model_does(shape):
    rule = json.loads(metadata([], Encoder(EncoderSettings("narrow"), shape, {}))["resizing"])
    resizing = EXAMPLE[EXAMPLE.index("old, size =") : EXAMPLE.index("(probabilities,)")]
    for size in [(333, 250), (251, 402), (64, 64), (189, 100), (190, 100), (31, 200)]:
        names = {"np": np, "Image": Image, "rule": rule, "photo": picture(0, size=size)}
        exec(resizing, names)
        np.testing.assert_array_equal(names["pixels"], shape.prepare(picture(0, size=size)))


def test_int8_is_a_third_of_the_size_and_answers_alike(narrow, knowe, tmp_path):
    model, folder = narrow
    outcome = knowe("export", "--model", folder / "shop", "--out", "small.onnx", "--int8")
    assert outcome.status == 0, outcome.err
    assert "small.onnx" in outcome.out
    assert (tmp_path / "small.onnx").stat().st_size <= (folder / "shop.onnx").stat().st_size / 3
    assert_suits_opencv(tmp_path / "small.onnx")
    photos, shape = pictures(8, seed=1), model._contents.encoder.preprocessing
    pixels = np.stack([shape.prepare(Image.fromarray(photo)) for photo in photos])
    assert_agrees(model, tmp_path / "small.onnx", pixels, tolerance=0.05, given=photos)
    alone, together = (run(tmp_path / "small.onnx", x)[1][0] for x in (pixels[:1], pixels))
    np.testing.assert_allclose(alone, together, atol=1e-5)


def test_int8_multiplies_a_transformers_tokens_in_integers(tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "_FIRST_IN_FLOATS", 1)
    photos = pictures(12, seed=0)
    model = Classifier.new(photos, list("abc") * 4, encoder=tiny_siglip, force=True)
    model.export(path := tmp_path / "a.onnx", int8=True)
    assert sum(x.op_type == "MatMulInteger" for x in onnx.load(path).graph.node) >= 12
    assert_agrees(model, path, photos, tolerance=0.15)
    alone, together = (run(path, x)[1][0] for x in (photos[:1], photos))
    np.testing.assert_allclose(alone, together, atol=1e-5)
    stored = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    wide = next(x for x in stored if x.shape == (48, 32)).astype(int)
    assert 255 * abs(wide[::2] + wide[1::2]).max() < 2**15

    def wrong(graph, left, right, shape):
        return graph.op("Neg", int8.Int8Graph.product(graph, left, right, shape))

    monkeypatch.setattr(int8.IntegerGraph, "product", wrong)
    model.export(path, int8=True)  # It then only stores its weights in 8 bits.
    assert_agrees(model, path, photos, tolerance=0.15)


@pytest.mark.parametrize(
    "options", [[], ["--within=fruit/apple", "--min-confidence=0.9", "--top=2"]]
)
def test_the_file_answers_as_the_folder_does(narrow, knowe, tmp_path, options):
    _, folder = narrow
    photo = Image.fromarray(pictures(1, seed=5, side=90)[0][:50])
    (exif := Image.Exif())[274] = 6
    photo.save("turned.jpg", exif=exif)
    photo.convert("LA").save("grey.png")
    Image.fromarray(np.asarray(photo)[..., 0] * np.uint16(9)).save("deep.png")
    (tmp_path / "broken.jpg").write_text("?")
    given = (
        "predict",
        "turned.jpg",
        "broken.jpg",
        "grey.png",
        "deep.png",
        "--format=jsonl",
        *options,
    )
    wanted, found = (knowe(*given, "--model", folder / x) for x in ("shop", "shop.onnx"))

    def near(line):
        return json.loads(line, parse_float=lambda x: pytest.approx(float(x), abs=1e-3))

    assert [*map(json.loads, found.out.splitlines())] == [*map(near, wanted.out.splitlines())]
    assert found.status == 2 and len(found.out.splitlines()) == 4


def test_the_light_install_answers_and_names_what_it_lacks(narrow, knowe, light, tmp_path):
    photo, path = Image.fromarray(pictures(1, seed=5)[0]), narrow[1] / "shop.onnx"
    photo.save("a.png")
    pillow_heif.from_pillow(photo).save("b.heic")
    done = light("predict", "a.png", "b.heic", "--model", path, "--format=jsonl")
    wanted = knowe("predict", "a.png", "--model", path, "--format=jsonl").out
    assert done.stdout.startswith(wanted) and "pip install pillow-heif" in done.stderr
    assert not [*(tmp_path / "home").rglob("*")], "ONNX Runtime's telemetry would keep files there"
    for command in (["run"], ["predict", "a.png", "--model", narrow[1] / "shop"]):
        done = light(*command)
        assert done.returncode == 1 and done.stderr.endswith("source: pip install .\n")
    done = light("predict", "a.png", "--model", path, "--out=out")
    assert done.returncode == 1 and "`pip install pyarrow filelock`" in done.stderr


def test_the_file_answers_an_archive(narrow, knowe):
    Image.fromarray(pictures(1, seed=5)[0]).save("a.png")
    command = "predict", "a.png", "--model", narrow[1] / "shop.onnx"
    assert knowe(*command, "--out=out").status == 0
    (row,), wanted = pq.read_table("out").to_pylist(), knowe(*command, "--format=jsonl").out
    assert row["confidence"] == json.loads(wanted)["confidence"]
    knowe("predict", "a.png", "--model", narrow[1] / "shop", "--out=out").refused("another model")


def test_the_file_only_answers(narrow, knowe, tmp_path):
    path = narrow[1] / "shop.onnx"
    Image.fromarray(pictures(1, seed=5)[0]).save("a.png")
    knowe("predict", "a.png", "--model", path, "--complete").refused("model's folder")
    knowe("undo", "--model", path).refused("Only `predict`, `find`")
    (tmp_path / "cut.onnx").write_bytes(path.read_bytes()[:1000])
    knowe("predict", "a.png", "--model=cut.onnx").refused("Export it again")


@needs("cv2")
def test_opencv_answers_a_batch_as_onnx_runtime_does(narrow, tmp_path):
    path, pixels = narrow[1] / "shop.onnx", pictures(5, seed=1, side=16)[..., :1]
    np.save(tmp_path / "pixels.npy", pixels)
    program = f"""import cv2, numpy as np
(net := cv2.dnn.readNetFromONNX({str(path)!r})).setInput(np.load("pixels.npy"))
np.save("found.npy", np.column_stack(net.forward(["probabilities", "familiarity"])))"""
    with_opencv(program, tmp_path)
    wanted = np.column_stack(run(path, pixels)[1:])
    assert np.ptp(wanted[:, -1]) > 0.01
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), wanted, atol=1e-4)


@pytest.fixture(scope="module")
def squashing(tiny_siglip, tmp_path_factory):
    """A SigLIP, as the examples for OpenCV and the web assume, and its export."""
    model = Classifier.new(pictures(12, seed=0), list("abc") * 4, encoder=tiny_siglip, force=True)
    model.export(path := tmp_path_factory.mktemp("squashing") / "shop.onnx")
    return model, path


@pytest.fixture
def assert_example_agrees(squashing, knowe, tmp_path):
    """Lay out the files that those examples read. Return a check of the line that they print."""
    model, path = squashing
    (tmp_path / "shop.onnx").symlink_to(path)
    (tmp_path / "shop.json").write_text(knowe("info", "--model=shop.onnx").out)
    Image.fromarray(pictures(1, seed=3)[0]).resize((96, 64)).save("photo.jpg", quality=95)
    (answer,) = model.predict(tmp_path / "photo.jpg")
    assert answer.confidence < 0.95, "a certain answer would hide a fault"

    def check(line):
        label, *numbers = line.split()
        assert label == "/".join(answer.lineage)
        wanted = [answer.confidence, answer.familiarity]
        assert [*map(float, numbers)] == pytest.approx(wanted, abs=0.03)  # They resize otherwise.

    return check


@needs("cv2")
def test_the_example_for_opencv(assert_example_agrees, tmp_path):
    assert_example_agrees(with_opencv(OPENCV_EXAMPLE, tmp_path))


@needs("ort.wasm.min.mjs")
def test_the_example_for_the_web(assert_example_agrees, browser, tmp_path):  # noqa: F811
    (tmp_path / "index.html").write_text(f'<script type="module">{WEB_EXAMPLE}</script>')
    for file in RUNTIMES.glob("ort*"):
        (tmp_path / file.name).symlink_to(file)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        try:
            with page.expect_console_message(lambda x: x.type == "log", timeout=60_000) as printed:
                page.goto(f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    assert_example_agrees(printed.value.text)


def test_an_accelerators_bfloat16_stays_out_of_the_file(narrow, tmp_path, monkeypatch):
    model, folder = narrow
    monkeypatch.setattr("knowe_jax.runtime.devices.compute_dtype", lambda: jnp.bfloat16)
    model.export(tmp_path / "shop.onnx")
    assert (tmp_path / "shop.onnx").read_bytes() == (folder / "shop.onnx").read_bytes()


@pytest.mark.parametrize(
    ("table", "key", "value", "words"),
    [
        (primitives._SAME, "min", "Max", "probabilities"),
        (primitives._RULES, "rev", lambda graph, step, x: x, "features"),
        (primitives._SAME, "log", "Not", "cannot run"),
        (vars(int8), "_LEVELS", 1, "without --int8"),
    ],
    ids=["head", "encoder", "invalid", "int8"],
)
def test_a_wrong_graph_is_not_written(table, key, value, words, narrow, tmp_path, monkeypatch):
    (path := tmp_path / "shop.onnx").write_text("old")
    monkeypatch.setitem(table, key, value)
    with pytest.raises(KnoweError, match=words):
        narrow[0].export(path, int8=key == "_LEVELS")
    assert [x.read_text() for x in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(shop, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "shop.onnx").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(KnoweError, match="No space left"):
        shop.export(path)
    assert [x.read_text() for x in tmp_path.iterdir()] == ["old"]


def test_what_a_killed_export_left_goes_with_the_next(shop, tmp_path):
    shop.save(tmp_path / "shop")
    (out := tmp_path / "out").mkdir()
    script = (
        "import os, sys, knowe_jax; os.fsync = lambda _: os._exit(9);"
        "knowe_jax.Classifier.load(sys.argv[1]).export(sys.argv[2])"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "shop", out / "monday.onnx"])
    assert killed.returncode == 9 and [x.name[0] for x in out.iterdir()] == ["."]
    shop.export(out / "tuesday.onnx")
    assert [x.name for x in out.iterdir()] == ["tuesday.onnx"]


def test_two_exports_into_one_folder_both_succeed(shop, tmp_path, monkeypatch):
    def meanwhile(_):
        monkeypatch.setattr("os.fsync", lambda _: None)
        shop.export(tmp_path / "second.onnx", int8=True)

    monkeypatch.setattr("os.fsync", meanwhile)
    shop.export(tmp_path / "first.onnx")
    assert {x.name for x in tmp_path.iterdir()} == {"first.onnx", "second.onnx"}
    assert_agrees(shop, tmp_path / "first.onnx", embeddings(2, 1)[0])


def test_weights_that_no_file_can_hold_are_refused(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "_MOST_BYTES", 1000)
    with pytest.raises(InputError, match="--int8"):
        shop.export(tmp_path / "shop.onnx")


def test_bad_places_and_other_heads_are_refused(shop, knowe, tmp_path):
    shop.save(tmp_path / "shop")
    own_file = "shop/classifier.safetensors"
    knowe("export", "--model=shop", "--out=shop").refused("is a folder", "model.onnx")
    knowe("export", "--model=shop", "--out", own_file).refused("only a .onnx file")
    knowe("export", "--model=shop", f"--out={own_file}/a.onnx").refused("not a writable folder")
    knowe("export", "--model=nowhere", "--out=a.onnx").refused("nowhere")
    Classifier.fit(np.eye(4), list("aabb"), head="nearest-mean").save(tmp_path / "other")
    knowe("export", "--model=other", "--out=a.onnx").refused("nearest-mean", "`knowe new`")
    assert not (tmp_path / "a.onnx").exists()


def test_a_missing_extra_is_named_with_its_install_command(shop, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(KnoweError, match=r'needs onnxruntime.*pip install "\.\[export\]"'):
        shop.export(tmp_path / "shop.onnx")


def test_the_range_of_deep_pictures_is_in_the_metadata(tiny_encoder, tmp_path):
    frames = [frame(0, 100, 900), frame(1, 400, 3600)]
    model = Classifier.new(frames, ["dark", "bright"], encoder=tiny_encoder)
    model.export(tmp_path / "model.onnx")
    about = (
        onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    )
    assert json.loads(about["range"]) == [0, 4095]
    assert "range" not in metadata([], model._contents.encoder)
