"""Choosing GPUs. There are none here, so JAX's answers are stood in for."""

from types import SimpleNamespace
from unittest import mock

import jax
import pytest

from knowe_jax import InputError
from knowe_jax.runtime import hosts

GPU = SimpleNamespace(platform="gpu", device_kind="H100")
CPU = SimpleNamespace(platform="cpu", device_kind="cpu")


@pytest.fixture
def initialize(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_LOCAL_DEVICE_IDS"):
        monkeypatch.delenv(name, raising=False)
    with mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize:
        yield initialize


@pytest.mark.parametrize(
    ("coordinator", "chosen", "own", "warning"),
    [
        ("127.0.0.1:9", "2, 3", [GPU] * 2, ""),
        ("127.0.0.1:9", "2,3", [GPU], "names GPU 2, 3, but this process has 1 × H100"),
        ("127.0.0.1:9", "0", [CPU], "no effect on other devices"),
        ("127.0.0.1:9", None, [GPU] * 2, "takes all of its GPUs"),
        ("127.0.0.1:9", None, [CPU], ""),
        ("node0.invalid:9", None, [GPU] * 2, ""),
    ],
)
def test_a_process_gets_its_gpus_or_a_warning(
    initialize, monkeypatch, caplog, coordinator, chosen, own, warning
):
    monkeypatch.setattr(jax, "local_devices", lambda: own)
    hosts.join(coordinator, 2, 1, chosen)
    expected = chosen and [int(number) for number in chosen.split(",")]
    assert initialize.call_args.kwargs.get("local_device_ids") == expected
    assert warning in caplog.text and len(caplog.records) == bool(warning)


def test_gpus_that_the_environment_divides_need_no_flag(initialize, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setattr(jax, "local_devices", lambda: [GPU])
    hosts.join("127.0.0.1:9", 2, 1)
    assert not caplog.records


@pytest.mark.parametrize("chosen", ["", "-1", "0,0", "0-3", "1,", "all"])
def test_a_bad_list_is_refused_before_joining(initialize, chosen):
    with pytest.raises(InputError, match="numbers of different GPUs"):
        hosts.join("127.0.0.1:9", 2, 1, chosen)
    initialize.assert_not_called()


def test_a_gpu_that_does_not_start_is_explained(initialize, monkeypatch):
    monkeypatch.setattr(jax, "local_devices", mock.Mock(side_effect=RuntimeError("No device 9")))
    with pytest.raises(InputError, match=r"No device 9\. Check --local-devices"):
        hosts.join("127.0.0.1:9", 2, 1, "9")


@pytest.mark.parametrize("has_mpi4py", [False, True])
def test_open_mpi_5_goes_through_mpi4py(monkeypatch, has_mpi4py):
    def refuse(**given):
        raise ValueError(f"Asked with {given}.")

    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    monkeypatch.setattr("importlib.util.find_spec", lambda _: has_mpi4py or None)
    monkeypatch.setattr("jax.distributed.initialize", refuse)
    with pytest.raises(InputError, match="'mpi4py'}" if has_mpi4py else "Install it"):
        hosts.join(None, None, None)
