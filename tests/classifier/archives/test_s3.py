"""The requests that differ for S3, against moto on loopback."""

import pyarrow.parquet as pq
import pytest
from support import write_photos

from knowe_jax.storage import objects

REASON = "s3fs and moto are not installed, since they are too slow to install for the extra `test`"
s3fs = pytest.importorskip("s3fs", reason=REASON)
server = pytest.importorskip("moto.server", reason=REASON)


@pytest.fixture
def s3(monkeypatch, tmp_path):
    (moto := server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "made-up"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "none")),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    (system := s3fs.S3FileSystem()).mkdir("traps")
    yield system
    system.rm("traps", recursive=True)
    moto.stop()


def test_a_job_reads_and_writes_s3_and_resumes(knowe, s3, shop, pile, tmp_path):
    for path in filter(lambda x: x.is_file(), pile.rglob("*")):
        s3.pipe_file(f"traps/pile/{path.relative_to(pile)}", path.read_bytes())
    knowe("predict", "pile", f"--model={shop}", "--out=local")
    command = "predict", "s3://traps/pile", f"--model={shop}", "--out=s3://traps/out"
    for new in (18, 0):
        assert f"Answered {new} photos. s3://traps/out now has 18." in knowe(*command).out
    s3.get("traps/out", "remote", recursive=True)
    order = [("path", "ascending"), ("seconds", "ascending")]
    local, remote = (pq.read_table(x).sort_by(order) for x in ("local", "remote"))
    assert remote.drop_columns("path").equals(local.drop_columns("path"))
    assert remote["path"].to_pylist() == [f"s3://traps/{x}" for x in local["path"].to_pylist()]

    assert [*objects.objects_below("s3://traps/pile", page=3)] == [
        (f"s3://{name}", x["size"]) for name, x in s3.find("traps/pile", detail=True).items()
    ]
    with pytest.raises(FileExistsError):
        objects.create_object("s3://traps/out/part-000000.parquet", b"Another run's.")


def test_a_lesson_comes_from_s3_and_labels_go_there(knowe, s3, tiny_encoder, tmp_path):
    s3.put(str(write_photos(tmp_path / "a")), "traps/a", recursive=True)
    assert "12 photos" in knowe("new", "s3://traps/a", "--model=m", f"--encoder={tiny_encoder}").out
    command = "predict", "s3://traps/a/milk/oat/0.png", "--model=m", "--format=label-studio"
    assert knowe(*command, "--out=s3://traps/labels").status == 0
    assert s3.cat_file("traps/labels/images/0.png") == s3.cat_file("traps/a/milk/oat/0.png")
    knowe(*command, "--out=s3://traps/labels").refused("is not empty")


def test_a_missing_bucket_or_missing_credentials_are_named(knowe, s3, shop, monkeypatch):
    knowe("predict", "s3://absent/a", f"--model={shop}").refused("no bucket", "aws s3 mb")
    with monkeypatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.delenv(name)
        s3fs.S3FileSystem.clear_instance_cache()
        knowe("predict", "s3://traps/a", f"--model={shop}").refused("no credentials", "configure")
