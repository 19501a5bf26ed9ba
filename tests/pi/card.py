"""Builds the emulated Pi's SD card: arm64 Debian Trixie with systemd, udev and Python.

The packages are unpacked on this machine, because configuring them under emulation would take far longer than the
test. What their scripts would have done, and the gauge needs, is done by `_configure`.
"""

import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGES = "?essential apt busybox-static dbus kmod mount passwd procps python3 python3-venv systemd-sysv udev"
BOOT_MODULES = "virtio_pci virtio_blk virtio_console crc32c_generic ext4"
CARD_SIZE = "3G"
MODEL = "Raspberry Pi 4 Model B Rev 1.4"
MACHINE = "-M virt -cpu cortex-a72 -smp 1 -m 1024 -nodefaults -display none"

INITRAMFS_SCRIPT = """\
#!/busybox sh
/busybox mount -t devtmpfs none /dev
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t ext4 /dev/vda /root
exec /busybox switch_root /root /usr/lib/systemd/systemd </dev/hvc0 >/dev/hvc0 2>&1
"""

# This stands in for SSH. Each line in is a command, and each line out is its status and output, all in base64.
SHELL_SCRIPT = """\
#!/bin/bash
until [[ -e /dev/virtio-ports/shell ]]; do sleep 1; done
exec 3<>/dev/virtio-ports/shell
while read -r command <&3; do
    output=$(bash -c "$(base64 -d <<<"$command")" 2>&1 </dev/null 3<&-)
    echo "$? $(base64 -w0 <<<"$output")" >&3
done
"""

FILES = {
    "etc/hostname": "pi\n",
    "etc/hosts": "127.0.0.1 localhost pi\n",
    "etc/fstab": "/dev/vda / ext4 defaults,noatime 0 0\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
    "etc/shadow": "",
    "etc/gshadow": "",
    "boot/firmware/config.txt": "dtparam=audio=on\n",
    "boot/firmware/cmdline.txt": "console=serial0,115200 console=tty1 rootwait\n",
    "etc/systemd/network/eth.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n",
    # Raspberry Pi OS ships this file, which keeps the journal in memory.
    "usr/lib/systemd/journald.conf.d/40-rpi-volatile-storage.conf": "[Journal]\nStorage=volatile\n",
    # Emulation is many times slower than a Pi.
    "etc/systemd/system.conf.d/slow.conf": "[Manager]\nDefaultTimeoutStartSec=900\nDefaultDeviceTimeoutSec=900\n",
    "etc/systemd/system/marigraph-gauge.service.d/slow.conf": "[Service]\nTimeoutStartSec=900\n",
    "etc/systemd/system/test-shell.service": (
        "[Unit]\nAfter=dbus.service\n[Service]\nExecStart=/bin/bash /usr/local/lib/test-shell\nRestart=always\n"
        "[Install]\nWantedBy=multi-user.target\n"
    ),
    "usr/local/lib/test-shell": SHELL_SCRIPT,
}
UNUSED_UNITS = (
    "getty.target serial-getty@.service systemd-firstboot.service systemd-logind.service ldconfig.service"
    " systemd-hwdb-update.service systemd-journal-catalog-update.service systemd-networkd-wait-online.service"
    " timers.target e2scrub_reap.service"
)


def call(*command, **options):
    """Run a program on this machine, and return its output."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def build(folder):
    """Write `kernel`, `initramfs`, `pi.dtb` and, last, `blank.img` into `folder`."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        _unpack(_download(Path(scratch, "apt")), root)
        _configure(root)
        _write_boot_files(root, Path(scratch, "initramfs"), folder)
        image = Path(scratch, "card.img")
        call("mke2fs", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", root, image, CARD_SIZE)
        image.rename(folder / "blank.img")


def _download(folder):
    """Fetch the packages from the Debian mirror that this machine uses."""
    mirror = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
    for part in ("lists/partial", "archives/partial"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {SUITE} main\n")
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Install-Recommends": "false",
        "Dir::Cache": folder,
        "Dir::State::lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Etc::sourcelist": folder / "sources.list",
        "Dir::Etc::sourceparts": "-",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    call("apt-get", *options, "update")
    call("apt-get", *options, "install", "--yes", "--download-only", *PACKAGES.split())
    kernel = re.search(r"Depends: (linux-image-\S+)", call("apt-cache", *options, "depends", "linux-image-arm64"))[1]
    call("apt-get", *options, "download", kernel, cwd=folder / "archives")
    return sorted(folder.glob("archives/*.deb"))


def _unpack(packages, root):
    records = []
    for package in packages:
        call("dpkg-deb", "--extract", package, root)
        records.append(call("dpkg-deb", "--field", package) + "Status: install ok installed\n")
    (root / "var/lib/dpkg/status").write_text("\n".join(records))


def _configure(root):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    authorities = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(b"".join(path.read_bytes() for path in authorities))
    call("systemd-sysusers", f"--root={root}")
    call("systemd-machine-id-setup", f"--root={root}")
    call("systemctl", f"--root={root}", "enable", "test-shell.service", "systemd-networkd.service")
    call("systemctl", f"--root={root}", "mask", *UNUSED_UNITS.split())


def _write_boot_files(root, initramfs, folder):
    (kernel,) = root.glob("boot/vmlinuz-*")
    version = kernel.name.removeprefix("vmlinuz-")
    shutil.move(kernel, folder / "kernel")
    call("depmod", "--basedir", root, version)

    for part in ("dev", "root", "modules"):
        (initramfs / part).mkdir(parents=True)
    needed = call("modprobe", "-d", root, "-S", version, "--show-depends", "--all", *BOOT_MODULES.split())
    for place, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", needed))):
        (initramfs / f"modules/{place:02}.ko").write_bytes(lzma.decompress(Path(module).read_bytes()))
    shutil.copy(root / "usr/bin/busybox", initramfs)
    (initramfs / "init").write_text(INITRAMFS_SCRIPT)
    (initramfs / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(initramfs)) for path in sorted(initramfs.rglob("*")))
    call("cpio", "--create", "--format=newc", "-O", folder / "initramfs", input=names, cwd=initramfs)

    # The installer and gpiozero know a Pi by the model in its device tree.
    call("qemu-system-aarch64", *MACHINE.split(), "-M", f"dumpdtb={folder / 'pi.dtb'}")
    call("fdtput", "--type", "s", folder / "pi.dtb", "/", "model", MODEL)
