"""Real small disks, which fill up and lose power, and what a folder takes on one."""
import contextlib
import ctypes
import fcntl
import os
import random
import struct
import subprocess

import pytest

EXT4_IOC_SHUTDOWN = 0x8004587D
DROP_UNSYNCED = 2


class Disk:
    def __init__(self, path, *source):
        self.path = path
        self.source = [str(word) for word in source]
        path.mkdir()

    def __enter__(self):
        if os.geteuid() != 0:
            pytest.skip("mounting needs root")
        mounted = subprocess.run(["mount", *self.source, self.path], capture_output=True, text=True)
        if mounted.returncode != 0:
            pytest.skip(f"cannot mount here: {mounted.stderr.strip()}")
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.path], check=True)

    def fill(self):
        """Takes all free space, as another program might. Returns the file."""
        path = self.path / "filler"
        with open(path, "ab", buffering=0) as file, contextlib.suppress(OSError):
            while file.write(bytes(4096)):
                pass
        return path

    def fail(self):
        """From now on nothing can be read or written, and what was not synced is gone."""
        fd = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(fd, EXT4_IOC_SHUTDOWN, struct.pack("I", DROP_UNSYNCED))
        os.close(fd)

    def cut_power(self, agent=None):
        self.fail()
        if agent:
            agent.process.kill()
            agent.process.wait()
        subprocess.run(["umount", self.path], check=True)
        # A mount namespace that was made meanwhile keeps the dead filesystem's image in use.
        image = self.source[-1]
        subprocess.run(["cp", "--sparse=always", image, f"{image}.new"], check=True)
        os.replace(f"{image}.new", image)
        subprocess.run(["mount", *self.source, self.path], check=True)


def tmpfs(folder, size):
    return Disk(folder / "disk", "-t", "tmpfs", "-o", f"size={size}", "tmpfs")


def ext4(folder, size):
    image = folder / "disk.img"
    with open(image, "wb") as file:
        file.truncate(size)
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", image], check=True)
    return Disk(folder / "disk", "-o", "loop", image)


def allocated(folder):
    """Never more than the folder took at one moment, though files come and go meanwhile: a file
    that shrinks or goes may have made room for one that was seen before, so the smaller of two
    looks counts."""
    def look():
        sizes = {}
        for entry in os.scandir(folder):
            with contextlib.suppress(FileNotFoundError):
                sizes[entry.inode()] = entry.stat().st_blocks * 512
        return sizes
    first, second = look(), look()
    return folder.stat().st_blocks * 512 + sum(
        min(size, second.get(inode, 0)) for inode, size in first.items())


def noise(start, stop, size=1000):
    """Numbered lines that compress to half their size, and no further."""
    source = random.Random(start)
    return [f"{number} {source.randbytes(size // 2).hex()}" for number in range(start, stop)]


def segments(spool):
    return sorted(spool.glob("*.seg"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def obey_permissions():
    """As a preexec_fn: root's next program starts without capabilities."""
    set_secure_bits, no_root = 28, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(set_secure_bits, no_root, 0, 0, 0) == 0
