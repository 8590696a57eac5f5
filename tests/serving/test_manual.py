"""Runs the page on serving in a shell, as a newcomer would, but with a shrunk config and a free port."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys

import newsjax
from tests import jobs, tiny


def test_from_the_demo_to_a_curl_and_through_a_retrain(tmp_path):
    script = "".join(re.findall(r"^```bash\n(.*?)^```", (tiny.ROOT / "docs/serving.md").read_text(), re.M | re.S))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    changes = {
        "python launch.py": shlex.join([sys.executable, str(tiny.ROOT / "launch.py")]),
        "--config=dfm": shlex.join(tiny.flags("dfm", "", data__demo_users=tiny.USERS)) + " > /dev/null",
        "--mode=serve": f"--mode=serve --port={port} > /dev/null",
        "localhost:8080": f"127.0.0.1:{port}",
        "curl ": "curl -w '\\n' ",
    }
    for old, new in changes.items():
        script = script.replace(old, new)
    options = {"cwd": tmp_path, "env": jobs.on_cpus(1), "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["bash", "-ec", script], **options) as shell:
        try:
            output = shell.communicate(timeout=900)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    assert shell.returncode == 0 and b'"error"' not in output, output
    health, first, _, receipt, second, related, ranked, reloaded = map(json.loads, output.splitlines())
    assert [len(one["items"]) for one in (first, second, related, ranked)] == [3, 3, 3, 2]
    assert receipt["written"] == 1 and "storm" in [item["article_id"] for item in ranked["items"] if item["title"]]
    assert health["model"] == first["model"] != reloaded["model"]
    assert "storm" in newsjax.open_run(tmp_path / "runs/tuesday").record.encoding.vocabularies["article"]
