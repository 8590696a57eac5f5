"""Which GPUs are a Slurm task's own. JAX assumes that a node's tasks see all its GPUs, and have one each."""

import re
from collections.abc import Mapping


def own_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """Places among the GPUs that this task sees. Empty is all of them, and None leaves the choice to JAX."""
    if "SLURM_STEP_TASKS_PER_NODE" not in environment or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    tasks = _tasks_by_node(environment["SLURM_STEP_TASKS_PER_NODE"])[int(environment["SLURM_NODEID"])]
    if tasks == 1:
        return []
    visible = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not visible:
        return None
    count = len(visible.split(","))
    asked = environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # it may name a type, as in a100:2
    if count < tasks or asked == str(count):  # Slurm shows this task only its own
        return []
    share = count // tasks
    first = share * int(environment["SLURM_LOCALID"])
    return list(range(first, first + share))


def _tasks_by_node(text: str) -> list[int]:
    """`2(x3),1` is 2, 2, 2, 1."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
