"""A disk that can be filled, and is never the machine's own."""

import errno
import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress


class Disk:
    """A tmpfs where mounting is allowed. Elsewhere, a limit on the size of the daemon's files stands in."""

    def __init__(self, folder, megabytes):
        self.folder = folder
        folder.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tcstream-faults", folder]
        self.mounted = (
            bool(shutil.which("mount")) and subprocess.run(command, capture_output=True).returncode == 0
        )

    def close(self):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    def full(self, processes):
        return self._filled() if self.mounted else _limited(processes)

    @contextmanager
    def _filled(self):
        assert self.folder.is_mount()
        ballast = self.folder / "ballast"
        try:
            with ballast.open("wb") as file:
                while free := shutil.disk_usage(self.folder).free:
                    try:
                        os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), max(free // 2, 4096))
                    except OSError as error:  # the store took some of it meanwhile
                        if error.errno != errno.ENOSPC:
                            raise
            yield
        finally:
            ballast.unlink()


@contextmanager
def _limited(processes):
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit(size):
        for pid in processes():
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, hard))

    limit(0)
    try:
        yield
    finally:
        limit(soft)
