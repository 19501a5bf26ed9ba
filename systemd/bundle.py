"""Makes a bundle: the installer with every wheel that it needs, so that an installation uses no network.

Run it from Marigraph's source, on any machine with pip. The wheels may be for another architecture and Python.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

INSTALLER = Path(__file__).resolve().parent
SOURCE = INSTALLER.parent
PINS = INSTALLER / "gauge-requirements.txt"
PROCESSORS = {"arm64": "aarch64", "armhf": "armv7l", "amd64": "x86_64"}
DEFAULT_PYTHONS = ["3.11", "3.13"]  # These are Bookworm's and Trixie's.
HOST_SOURCE_PACKAGES = ["pybufrkit"]  # These are pure Python, but publish no wheel.
GLIBC_MINOR_VERSIONS = range(17, 37)  # Bookworm has glibc 2.36.


def collect_wheels(folder: Path, role: str, architecture: str, pythons: list[str]) -> str:
    """Fill `folder` with wheels, and with one list of their checksums for each Python.

    Args:
        folder: Where the wheels go.
        role: "gauge" or "host".
        architecture: Debian's name for it, such as "arm64".
        pythons: Versions such as "3.13".

    Returns:
        Marigraph's version.
    """
    source_packages = HOST_SOURCE_PACKAGES if role == "host" else []
    _pip("wheel", "--no-deps", f"--wheel-dir={folder}", str(SOURCE), *source_packages)
    (marigraph,) = folder.glob("marigraph-*.whl")
    for python in pythons:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            wanted = _requirements(role, architecture, marigraph)
            _pip("download", f"--dest={scratch}", *_target_options(architecture, python), *wanted)
            wheels = [wheel.replace(folder / wheel.name) for wheel in sorted(Path(scratch).iterdir())]
        checksums = [f"{hashlib.sha256(wheel.read_bytes()).hexdigest()}  {wheel.name}\n" for wheel in wheels]
        (folder / f"{role}-{architecture}-python{python}.sha256").write_text("".join(checksums))
    return marigraph.name.split("-")[1]


def make_bundle(folder: Path, role: str, architecture: str, pythons: list[str]) -> Path:
    """Write a bundle into `folder`, and return its path. The other arguments are those of `collect_wheels`."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        contents = Path(scratch, "contents")
        shutil.copytree(INSTALLER, contents / "systemd", ignore=shutil.ignore_patterns("__pycache__", "bundle.py"))
        version = collect_wheels(contents / "wheels", role, architecture, pythons)
        name = f"marigraph-{version}-{role}-{architecture}"
        unfinished = Path(scratch, "bundle.tar")
        with tarfile.open(unfinished, "w") as archive:
            archive.add(contents, name, filter=_owned_by_root)
        return unfinished.replace(folder / f"{name}.tar")


def _requirements(role: str, architecture: str, marigraph: Path) -> list[str]:
    if role == "host":
        return [f"--constraint={PINS}", f"--find-links={marigraph.parent}", "installer", f"{marigraph}[host]"]
    pins = [line for line in PINS.read_text().splitlines() if line and not line.startswith("#")]
    if architecture == "armhf":
        # NumPy publishes no wheel for 32-bit ARM, so the installer takes Debian's package.
        pins = [pin for pin in pins if not pin.startswith("numpy==")]
    return ["--no-deps", *pins, str(marigraph)]


def _target_options(architecture: str, python: str) -> list[str]:
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC_MINOR_VERSIONS)]
    platforms = [f"--platform={tag}_{PROCESSORS[architecture]}" for tag in tags]
    return ["--only-binary=:all:", f"--python-version={python}", *platforms]


def _pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=False).returncode != 0:
        sys.exit("pip could not fetch what Marigraph needs: check the network and the date, and run this again.")


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def main() -> None:
    """Parse the command line, and print the bundle's path."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--role", choices=["gauge", "host"], default="gauge", help="default: gauge")
    parser.add_argument("--architecture", choices=PROCESSORS, default="arm64", help="default: arm64")
    parser.add_argument("--python", action="append", help="may be repeated; default: 3.11 and 3.13")
    parser.add_argument("--output", type=Path, default=SOURCE / "dist", help="a folder; default: dist")
    parser.add_argument("--wheels-only", action="store_true", help="write only the wheels, as the installer does")
    options = parser.parse_args()
    pythons = options.python or DEFAULT_PYTHONS
    if options.wheels_only:
        collect_wheels(options.output, options.role, options.architecture, pythons)
    else:
        print(make_bundle(options.output, options.role, options.architecture, pythons))


if __name__ == "__main__":
    main()
