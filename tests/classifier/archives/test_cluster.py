"""Jobs and lessons on a real Ray cluster, on loopback."""

import os
import shutil
import socket

import psutil
import pyarrow.parquet as pq
import pytest
from loopback_cluster import PRIVATE, running_cluster
from object_store import BUCKET, serving_bucket
from support import picture, write_photos, write_video

from knowe_jax import Archived, Classifier, InputError
from knowe_jax.classifier.archives import cluster, pieces

# Ray reads these as it is imported. Without them it takes 127.0.0.1 for the outward address.
os.environ.update(PRIVATE)
pytest.importorskip("ray", reason="Ray is not installed: it is in the extra `cluster`")


@pytest.fixture(scope="module")
def services():
    """Yield a bucket's store, the address of a cluster that can reach it, and its process."""
    with (
        pytest.MonkeyPatch.context() as patch,
        serving_bucket(patch) as store,
        running_cluster("--cores=1") as (address, head),
    ):
        yield store, address, psutil.Process(head)


@pytest.fixture
def model(shop, tmp_path):
    """One whose folder no worker could see."""
    model = Classifier.load(shutil.copytree(shop, tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    return model


def test_a_killed_worker_changes_no_answer(services, model, pile, monkeypatch):
    def kill_once(name):
        if name == "pile/milk/oat/2.png" and not killed:
            killed.extend(x for x in head.children(True) if "MapWorker" in "".join(x.cmdline()))
            killed[0].kill()

    (store, address, head), killed = services, []
    monkeypatch.setattr(pieces, "SIZES", {"predict": 4})
    store.upload(pile, "pile")
    sources = f"{BUCKET}/pile", shutil.make_archive("some", "zip", pile / "juice"), "pile/old"
    alone = model.predict_archive(sources, "alone")
    store.before_download = kill_once
    assert model.predict_archive(sources, "out", cluster=address) == alone == Archived(25, 25, 4)
    assert len(killed) == 1
    order = [("path", "ascending"), ("seconds", "ascending")]
    assert pq.read_table("out").sort_by(order).equals(pq.read_table("alone").sort_by(order))


def test_a_lesson_gives_the_same_model(services, model, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_SAMPLES_AT_ONCE", 64)
    write_photos(root := tmp_path / "more", count=32, seed=2)
    write_video(root / "milk/soya/1.mp4", [picture(x) for x in range(16)])
    alone = model.teach(root)
    monkeypatch.setattr("knowe_jax.classifier.embedding.embedder.embed_each", None)
    monkeypatch.setattr("knowe_jax.classifier.embedding.digests.of_file", None)
    taught = model.teach(root, cluster=services[1])
    assert taught.photo_counts["milk", "soya"] == 4 and taught.notes == alone.notes
    assert taught._contents.packed.digest == alone._contents.packed.digest


def test_a_cluster_that_is_not_there_is_refused_at_once(services, model, pile):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        causes = {closed.getsockname()[1]: "refused", services[0].server_port: "another kind"}
        for port, cause in causes.items():
            with pytest.raises(InputError, match=f"No cluster answers at .*:{port}: .*{cause}"):
                model.predict_archive(pile, "out", cluster=f"127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("nodes", "share", "count"),
    [
        ([{"CPU": 16}, {"CPU": 8}, {}], {"num_cpus": 4}, 6),
        ([{"CPU": 6}, {"CPU": 16}], {"num_cpus": 2}, 11),
        ([{"CPU": 4}, {"CPU": 12, "GPU": 2}], {"num_gpus": 1, "num_cpus": 6}, 2),
        ([{}], {"num_cpus": 1}, 1),
    ],
)
def test_workers_fill_the_nodes(monkeypatch, nodes, share, count):
    listed = [{"Alive": True, "Resources": x} for x in nodes]
    monkeypatch.setattr("ray.nodes", lambda: [*listed, {"Alive": False, "Resources": {"CPU": 7}}])
    assert cluster._share_of_a_worker() == (share, count)
