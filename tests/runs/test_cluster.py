"""How a process joins a job. JAX's own start-up is a mock here, since its detection may query the network."""

import os
import re
import subprocess
from types import SimpleNamespace
from unittest import mock

import jax
import pytest

from newsjax.common.errors import UserError
from newsjax.common.modeling import devices
from newsjax.common.runs import cluster, command_line
from tests import tiny


@pytest.fixture
def initialize(monkeypatch):
    monkeypatch.setattr(os, "environ", {key: value for key, value in os.environ.items() if "SLURM" not in key})
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    monkeypatch.setattr(cluster, "_bind_cpu_collectives", mock.Mock())
    return jax.distributed.initialize


def test_without_a_coordinator_jax_finds_the_job(initialize):
    with cluster.joined(None, None, None):
        initialize.assert_called_once_with(None, None, None, heartbeat_timeout_seconds=60)
    initialize.side_effect = ValueError("coordinator_address should be defined.")
    with pytest.raises(UserError, match="no Slurm job or TPU pod"), cluster.joined(None, None, None):
        pass


@pytest.mark.parametrize(
    ("host", "bound"), [("localhost", "127.0.0.1"), ("127.0.0.2", "127.0.0.2"), ("[::1]", "[::1]"), ("node1", None)]
)
def test_a_coordinator_turns_detection_off_and_loopback_binds_loopback(initialize, host, bound):
    with cluster.joined(f"{host}:8476", 2, 1):
        options = initialize.call_args.kwargs
    assert initialize.call_args.args == (f"{bound or host}:8476", 2, 1)
    assert options["cluster_detection_method"] == "deactivate"
    assert options.get("coordinator_bind_address") == (bound and f"{bound}:8476")
    assert cluster._bind_cpu_collectives.call_args == (bound and mock.call(bound.strip("[]")))


@pytest.mark.parametrize(
    ("tasks", "visible", "more", "own"),
    [
        ("1(x2)", "0,1,2,3", {"SLURM_LOCALID": "0"}, []),  # a task a node has them all
        ("1(x2)", "", {"SLURM_LOCALID": "0"}, []),
        ("4(x2)", "0,1,2,3", {}, [1]),
        ("4,2", "4,5,6,7", {}, [2, 3]),
        ("4(x2)", "1", {}, []),  # --gpus-per-task=1
        ("2(x2)", "2,3", {"SLURM_GPUS_PER_TASK": "a100:2"}, []),
        ("4(x2)", "0,1,2,3", {"SLURM_GPUS_PER_TASK": "1"}, [1]),  # with --gpu-bind=none
        ("4(x2)", "", {}, None),
        ("4(x2)", "0,1,2,3", {"JAX_LOCAL_DEVICE_IDS": "3"}, None),
    ],
)
def test_a_slurm_task_takes_its_own_gpus(initialize, tasks, visible, more, own):
    os.environ.update(SLURM_STEP_TASKS_PER_NODE=tasks, SLURM_NODEID="1", SLURM_LOCALID="1")
    os.environ.update(CUDA_VISIBLE_DEVICES=visible, **more)
    with cluster.joined(None, None, None):
        assert initialize.call_args.kwargs.get("local_device_ids") == own


@pytest.mark.parametrize(("status", "said"), [(143, "requeue 7\n"), (0, ""), (1, "")])
def test_the_manuals_script_requeues_only_a_job_that_was_told_to_stop(status, said):
    script = re.search(r"#!/bin/bash\n(.*?)```", (tiny.ROOT / "docs/cluster.md").read_text(), re.S)[1]
    slurm = f'SLURM_JOB_ID=7; srun() {{ return {status}; }}; scontrol() {{ echo "$@"; }}\n'
    result = subprocess.run(["bash", "-c", slurm + script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, said)


class Flags(SimpleNamespace):
    def __getitem__(self, name):
        return SimpleNamespace(value=getattr(self, name))


def wants(coordinator=None, num_processes=None, process_id=None, distributed=False):
    return command_line.wants_cluster(Flags(**locals()))


def test_the_flags_that_ask_for_a_cluster():
    assert (wants(), wants(distributed=True), wants("node-1.lab:8476", 2, 0)) == (False, True, True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((None, 2, 0), "all of --coordinator"),
        (("node1:8476", 2, 0, True), "either --distributed"),
        (("node1", 2, 0), "HOST:PORT"),
        (("node1:99999", 2, 0), "HOST:PORT"),
        (("node1:8476", 2, 2), "--process_id is 2"),
    ],
)
def test_wrong_flags_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        wants(*given)


def test_the_devices_are_named_and_counted(monkeypatch):
    monkeypatch.setattr(jax, "devices", lambda: [SimpleNamespace(device_kind="NVIDIA H100")] * 8)
    monkeypatch.setattr(jax, "device_count", lambda: 8)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    assert devices.in_words() == "8 devices (NVIDIA H100) in 2 processes"
