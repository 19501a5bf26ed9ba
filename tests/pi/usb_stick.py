"""What a technician carries to the Pi, which has no other way to get software."""

import shutil
import sys
import tarfile
from pathlib import Path

from pi.card import call

SOURCE = Path(__file__).parents[2]
FIRST_RELEASE = "025ec14"
PYTHON = "3.13"

# This release starts, connects and logs, but never hears its sonar. Only a trial can tell that it is bad.
DEAFNESS = "\nimport serial\nserial.Serial.read = lambda self, size=1: b''\n"


def add_bundle(folder, source=SOURCE):
    """Make a bundle from `source`, as `make bundle` does, and unpack it as `folder`."""
    bundle = call(sys.executable, source / "systemd/bundle.py", "--python", PYTHON, "--output", folder.parent).strip()
    call("tar", "--extract", "--file", bundle, f"--one-top-level={folder}", "--strip-components=1")
    Path(bundle).unlink()


def add_bad_bundle(folder):
    """Make a bundle whose gauge measures nothing."""
    source = folder.with_name("bad-source")
    shutil.copytree(SOURCE, source, ignore=shutil.ignore_patterns(".*", "dist", "tests", "__pycache__"))
    with (source / "device/marigraph_gauge/__init__.py").open("a") as module:
        module.write(DEAFNESS)
    add_bundle(folder, source)
    shutil.rmtree(source)


def add_first_release(folder):
    """Write the source of 0.1.0, and in `wheels` all that its installer would fetch."""
    folder.mkdir()
    call("git", "-C", SOURCE, "archive", "--output", folder / "source.tar", FIRST_RELEASE)
    call("tar", "--extract", "--file", "source.tar", cwd=folder)
    platforms = [f"--platform={tag}_aarch64" for tag in ("manylinux2014", "manylinux_2_28")]
    download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", f"--python-version={PYTHON}"]
    call(*download, *platforms, "--dest", folder / "wheels", "hatchling", folder)


def pack(folder):
    """Return a tar file of `folder`, to attach as a disk."""
    path = folder.with_suffix(".tar")
    with tarfile.open(path, "w") as archive:
        archive.add(folder, "stick")
    return path
