import errno
import fcntl
import os
import socket

import pytest

from newsjax.common import locks


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_flock(request, monkeypatch):
    def unsupported(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.0)


def test_a_lock_is_held_until_its_block_ends(tmp_path):
    for _ in range(2):
        with locks.locked(tmp_path / "lock"), pytest.raises(locks.Held), locks.locked(tmp_path / "lock", wait=False):
            pass


def test_without_flock_a_living_holder_keeps_others_out(tmp_path, no_flock, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE", 0.1)
    with locks.locked(tmp_path / "lock"), pytest.raises(locks.Held), locks.locked(tmp_path / "lock", wait=False):
        pass


def test_without_flock_the_lock_of_a_job_killed_on_another_host_is_taken_over(tmp_path, no_flock, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE", 100)
    lease = tmp_path / "lock.lease"
    with locks.locked(tmp_path / "lock"):
        left = lease.read_text().replace(socket.gethostname(), "elsewhere")
    lease.write_text(left)
    with locks.locked(tmp_path / "lock", wait=False):
        assert "elsewhere" in left and "elsewhere" not in lease.read_text()
