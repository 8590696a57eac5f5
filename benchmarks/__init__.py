"""Speed and memory, measured. Run one as `python -m benchmarks.NAME`."""

from newsjax.common.runs import allocator

allocator.keep_freed_memory()  # as the launcher does; the peers get the same help
