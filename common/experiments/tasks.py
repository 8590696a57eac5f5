"""Which task of a job array this process is."""

import os
import re

from newsjax.common.errors import UserError


def own_task(text: str | None) -> tuple[int, int]:
    """(I, N) from `I/N`, or else from Slurm's variables, or else the only task."""
    if text:
        found = re.fullmatch(r"(\d+)/(\d+)", text)
        if not found or int(found[1]) >= int(found[2]):
            raise UserError(f"--task is `{text}`. Write I/N for task I of N, counted from 0: 0/4 up to 3/4.")
        return int(found[1]), int(found[2])
    if "SLURM_ARRAY_TASK_ID" not in os.environ:
        return 0, 1
    own, first, last, step, count = (
        int(os.environ.get(f"SLURM_ARRAY_TASK_{name}", 1)) for name in ("ID", "MIN", "MAX", "STEP", "COUNT")
    )
    if own not in (numbers := range(first, last + 1, max(step, 1))) or len(numbers) != count:
        raise UserError("The job array's numbers are not evenly spaced. Submit a range, or give each task --task=I/N.")
    return numbers.index(own), count
