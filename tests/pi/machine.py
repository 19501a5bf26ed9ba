"""The emulated Pi, with the wires to its sonar, its weather station and its broker."""

import base64
import fcntl
import os
import select
import socket
import termios
import threading
from contextlib import suppress

from pi.card import MACHINE
from support import Process, wait_for

BROKER_ADDRESS = "10.0.2.100"  # The guest can reach nothing else.
LONGEST_COMMAND_S = 2400
SIMULATION_MARK = b"Simulated\r"  # A real sonar does not send this line.
KERNEL_OPTIONS = "console=hvc0 quiet rootfstype=ext4 systemd.show_status=1 systemd.getty_auto=0 audit=0 apparmor=0"


class EmulatedPi:
    """A context manager that boots `card`, and cuts the power on leaving.

    Args:
        images: The folder that `card.build` filled.
        card: A qcow2 image.
        usb_stick: A tar file, which the guest sees as /dev/vdb.
        ports: The simulator's folder, with its `sonar` and `weather` ptys.
        broker_port: The broker's TLS port on this machine's loopback.
    """

    def __init__(self, images, card, usb_stick, ports, broker_port):
        self._folder = card.parent
        self._sonar = ports / "sonar"
        self.console = self._folder / "console.log"
        forward = f"guestfwd=tcp:{BROKER_ADDRESS}:8883-cmd:socat - TCP:127.0.0.1:{broker_port}"
        options = f"""
            {MACHINE} -kernel {images}/kernel -initrd {images}/initramfs -dtb {images}/pi.dtb
            -drive file={card},if=virtio,format=qcow2 -drive file={usb_stick},if=virtio,format=raw,readonly=on
            -device virtio-net-pci,netdev=link,romfile= -device virtio-rng-pci -device virtio-serial-pci
            -chardev file,id=console,path={self.console},append=on -device virtconsole,chardev=console
            -chardev socket,id=shell,path={self._folder}/shell,server=on,wait=off
            -device virtserialport,chardev=shell,name=shell
            -chardev socket,id=uart,path={self._folder}/uart,server=on,wait=off -serial chardev:uart
            -chardev serial,id=weather,path={ports}/weather -device qemu-xhci -device usb-serial,chardev=weather
        """
        self._qemu = Process(
            self._folder / "qemu.log",
            "qemu-system-aarch64",
            *options.split(),
            *("-netdev", f"user,id=link,restrict=on,{forward}"),
            *("-append", KERNEL_OPTIONS),
        )

    def __enter__(self):
        self.power_on()
        return self

    def __exit__(self, *_):
        self.cut_power()

    def power_on(self):
        self._qemu.start()
        self._shell = self._connect("shell")
        self._shell.settimeout(LONGEST_COMMAND_S)
        self._wire = threading.Thread(target=_carry_bytes, args=(self._sonar, self._connect("uart")), daemon=True)
        self._wire.start()

    def cut_power(self):
        """Whatever the guest has not written to its card is lost."""
        self._qemu.kill()
        self._shell.close()
        self._wire.join()

    def shut_down(self):
        self._send("systemctl poweroff")
        self._qemu.process.wait(LONGEST_COMMAND_S)
        self.cut_power()

    def reboot(self):
        self.shut_down()
        self.power_on()

    def attempt(self, command):
        """Run a shell command as root, once the guest is up. Return its status and its output."""
        self._send(command)
        with self._shell.makefile("rb") as answers:
            answer = answers.readline()
        assert answer, f"QEMU has ended: {self._qemu.output()}"
        status, output = answer.split()
        return int(status), base64.b64decode(output).decode().strip()

    def run(self, command):
        """Return the output of a shell command that must succeed."""
        status, output = self.attempt(command)
        assert status == 0, f"{command}\n{output}"
        return output

    def _send(self, command):
        self._shell.sendall(base64.b64encode(command.encode()) + b"\n")

    def _connect(self, name):
        link = socket.socket(socket.AF_UNIX)
        wait_for(lambda: link.connect_ex(str(self._folder / name)) == 0, what=f"QEMU: see {self._qemu.log}")
        return link


def _carry_bytes(pty, uart):
    """Copy the sonar's bytes to the UART until QEMU ends.

    A wire stores nothing, but a socket does. So bytes are dropped while the guest has not taken the last ones.
    """
    sonar = os.open(pty, os.O_RDONLY | os.O_NOCTTY)
    termios.tcflush(sonar, termios.TCIFLUSH)
    with uart, suppress(ConnectionError):
        while True:
            ready, _, _ = select.select([sonar, uart], [], [])
            if uart in ready and not uart.recv(4096):
                break
            if sonar in ready:
                data = os.read(sonar, 4096).replace(SIMULATION_MARK, b"")
                is_backed_up = any(fcntl.ioctl(uart, termios.TIOCOUTQ, bytes(4)))
                if not is_backed_up:
                    uart.sendall(data)
    os.close(sonar)
