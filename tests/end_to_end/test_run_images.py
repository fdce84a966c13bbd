"""`knowe run` from end to end, with pretraining."""

import dataclasses
import itertools
import signal

import jax
import numpy as np
import pytest
from support import flip_a_bit, read_results, write_cifar

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Split
from knowe_jax.data.inputs import Pixels
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.sources.fashion import SAMPLE, load_fashion_sample
from knowe_jax.encoders.embed import embed
from knowe_jax.experiments import feature_cache, features
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.methods.finetune import FineTune
from knowe_jax.pretrain.history import TrainingCurves
from knowe_jax.pretrain.step import Pretraining
from knowe_jax.runtime import devices
from knowe_jax.storage.checkpoints import Checkpoints

SHORT = {
    "encoder__widths": "8,16",
    "data__train_per_class": 32,
    "data__test_per_class": 20,
    "pretrain__epochs": 12,
    "pretrain__batch_size": 32,
    "sessions__queries": 10,
    "seeds": 0,
}


def test_the_sample_is_small_and_balanced():
    dataset = load_fashion_sample(DataSettings())
    assert SAMPLE.stat().st_size <= 3_000_000
    assert np.bincount(dataset.train.labels).tolist() == [500] * 10
    assert len(dataset.taxonomy.coarse) == 4


@pytest.mark.draws
@pytest.mark.accelerator
def test_the_example_learns_and_its_encoder_is_reused_while_valid(knowe, tmp_path, monkeypatch):
    assert knowe("run", **SHORT).status == 0
    out = tmp_path / "runs" / "example"
    results = read_results(out)
    assert results["summary"]["coarse-only"]["sessions"][0]["total"]["mean"] > 65
    ((folder, encoder),) = results["encoders"].items()
    assert encoder["curves"]["coarse_loss"][-1] < 0.8 * encoder["curves"]["coarse_loss"][0]
    assert "Contrastive loss" in (out / "report.html").read_text(encoding="utf-8")
    events = next((out / folder / "tensorboard").glob("events*")).read_bytes()
    assert b"pretrain/contrastive_loss" in events

    for path in (out / folder).glob("*.safetensors"):
        flip_a_bit(path)
    assert knowe("run", **SHORT).err.count("is damaged") == 3
    assert read_results(out) == results

    with monkeypatch.context() as patch:
        for module, name in ((features, "pretrain"), (feature_cache, "embed_each")):
            patch.setattr(module, name, lambda *_: pytest.fail("computed again"))
        assert (
            knowe("run", "--seeds=0,1", "--methods=joint", **SHORT, sessions__shots=2).status == 0
        )

    outcome = knowe("run", **SHORT, base_seed=1)
    assert "base_seed: 0 -> 1" in outcome.err and "Reusing" not in outcome.err
    assert len(list((out / "encoders").iterdir())) == 2


@pytest.mark.accelerator
def test_a_stopped_run_resumes_to_the_same_bits_in_calls_of_any_length(
    knowe, tmp_path, monkeypatch
):
    knowe("run", "--out=whole", **SHORT)
    record = TrainingCurves.record

    def record_then_stop(history, done, values):
        record(history, done, values)
        if done == 33:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingCurves, "record", record_then_stop)
        assert knowe("run", "--out=broken", **SHORT, steps_per_call=33).status == 143
    assert "Resuming pretraining at step 33" in knowe("run", "--out=broken", **SHORT).err
    assert read_results(tmp_path / "broken") == read_results(tmp_path / "whole")
    a, b = (
        features.load_encoder(path) for path in tmp_path.glob("*/encoders/*/encoder.safetensors")
    )
    jax.tree.map(np.testing.assert_array_equal, a.variables, b.variables)


def test_mirrored_features_are_the_mean_of_the_plain_encoders_two_views(knowe, tmp_path):
    knowe("run", **SHORT)
    (plain,) = tmp_path.rglob("encoder.safetensors")
    told = knowe("run", **SHORT, data__mirror="true").err
    assert "Reusing the trained encoder" in told and "Reusing the cached" not in told
    ((folder, entry),) = read_results(tmp_path / "runs" / "example")["encoders"].items()
    assert entry["curves"]
    mirrored = tmp_path / "runs" / "example" / folder / "encoder.safetensors"
    images = np.random.default_rng(0).integers(0, 256, (4, 28, 28, 3), np.uint8)

    def seen(path, pixels):
        return embed(features.load_encoder(path), pixels, open_picture)

    views = seen(plain, images), seen(plain, images[:, :, ::-1])
    assert not np.allclose(*views, atol=1e-2)
    np.testing.assert_allclose(seen(mirrored, images), np.mean(views, 0), atol=1e-4)


def test_divergence_keeps_the_last_good_checkpoint(knowe, tmp_path, monkeypatch):
    step = Pretraining.step

    def overflow_at_the_fourth(self, state, *batch):
        state, metrics = step(self, state, *batch)
        params = jax.tree.map(lambda leaf: leaf / (state.step != 4), state.params)
        return dataclasses.replace(state, params=params), metrics

    monkeypatch.setattr(Pretraining, "step", overflow_at_the_fourth)
    outcome = knowe("run", **SHORT, checkpoint_seconds=0)
    outcome.refused("stopped being finite by step 4", "checkpoints/3", "pretrain.learning_rate")
    assert Checkpoints(next(tmp_path.rglob("checkpoints"))).steps() == [2, 3]
    assert not list(tmp_path.rglob("results.json"))


@pytest.mark.parametrize(("steps", "warns"), [(100, False), (78_000, True)])
def test_a_run_of_days_is_announced(caplog, monkeypatch, steps, warns):
    monkeypatch.setattr(devices, "matmul_flops", lambda: 1e11)
    devices.warn_if_long("Pretraining", 3e11 * steps, "Try cifar100-cpu.")
    assert ("2.7 days" in caplog.text and "cifar100-cpu" in caplog.text) == warns


def test_a_batch_that_does_not_divide_is_refused(knowe, monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: 3)
    knowe("run").refused("does not divide among 3 devices")


@pytest.mark.accelerator
def test_the_papers_config_runs_every_stage_with_resnet12(knowe, tmp_path):
    write_cifar(tmp_path / "data", "python", train=5, test=2)
    outcome = knowe(
        "run",
        "cifar100",
        "--data=data",
        "--seeds=0",
        data__image_size=16,
        pretrain__epochs=1,
        pretrain__batch_size=8,
        sessions__ways=2,
        sessions__queries=2,
    )
    assert outcome.status == 0, outcome.err
    results = read_results(tmp_path / "runs" / "cifar100")
    assert [len(run["sessions"]) for run in results["runs"]] == [3, 3, 3]
    assert next(iter(results["encoders"])).startswith("encoders/resnet12-")


@pytest.mark.draws
def test_all_methods_train_each_encoder_once_and_resume(knowe, tmp_path, monkeypatch):
    tiny = SHORT | {"encoder__widths": 8, "pretrain__epochs": 2, "tuning__steps": 2}
    losses, pretrain = [], features.pretrain

    def counted(config, *rest):
        losses.append(config.pretrain.loss)
        return pretrain(config, *rest)

    monkeypatch.setattr(features, "pretrain", counted)
    assert "Conjecture 3" in knowe("run", "--methods=all", **tiny, sessions__limit=2).out
    results = read_results(tmp_path / "runs" / "example")
    assert losses == ["ancor", "none"] and len(results["runs"]) == 15
    assert None not in [claim["held"] for claim in results["claims"]]
    plain = next(x for x in results["encoders"].values() if x["methods"] == ["knowe-no-contrast"])
    assert plain["curves"]["loss"] == plain["curves"]["coarse_loss"]

    for learner in (GradientHead, FineTune):
        monkeypatch.setattr(learner, "learn", lambda *_: pytest.fail("trained again"))
    knowe("run", "--methods=all", **tiny, sessions__limit=2)
    assert len(losses) == 2 and read_results(tmp_path / "runs" / "example") == results


def test_embedding_resumes_where_it_stopped(tiny_encoder, tmp_path, monkeypatch):
    encoder = features.load_encoder(tiny_encoder / "encoder.safetensors")
    images = np.random.default_rng(0).integers(0, 256, (200, 16, 16, 3), np.uint8)
    split, starts, embed_each = (
        Split(Pixels(images), np.zeros(200, int)),
        [],
        feature_cache.embed_each,
    )

    def stopping_once(*given, start):
        starts.append(start)
        yield from itertools.islice(embed_each(*given, start=start), 150)
        if not start:
            raise KeyboardInterrupt

    whole = feature_cache.embedded(encoder, split, "test", tmp_path / "whole", 60)
    monkeypatch.setattr(feature_cache, "embed_each", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        feature_cache.embedded(encoder, split, "test", tmp_path / "broken", 60)
    resumed = feature_cache.embedded(encoder, split, "test", tmp_path / "broken", 60)
    np.testing.assert_array_equal(resumed.inputs.rows, whole.inputs.rows)
    assert starts == [0, 128] and len(list((tmp_path / "broken").iterdir())) == 1
