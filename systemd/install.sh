#!/bin/bash
# Installs or upgrades a Marigraph service. It may be run again at any time, and never touches data or configuration.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [gauge] [OPTIONS]   a gauge; OPTIONS go to marigraph-gauge init, the first time
       sudo systemd/install.sh host                a host
       sudo systemd/install.sh restore-idsl        give an IDSL back to its old firmware

Example: sudo systemd/install.sh --idsl /home/pi/programs/pyTAD/config.txt
END
}

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=${MARIGRAPH_ROOT:-} # a folder that stands for /, in tests
OPT=$ROOT/opt/marigraph
ETC=$ROOT/etc/marigraph
START_UP=("$ROOT"/var/spool/cron/crontabs/* "$ROOT/etc/crontab" "$ROOT/etc/rc.local")
MARK='#marigraph: '
# The IDSL's own programs and the reboots that it relies on. Its VPN, its NTP and the job that feeds its watchdog stay.
FIRMWARE='initTAD|execTAD|execpyTAD|checkRunning(py)?TAD|checkRetry|checkDeltaTAD'
REBOOTS='checkCPUTemp|resetTmpRestart|shutdown +-r|rm .*resetWD9'

say() { echo "$*" >&2; }
stop() { say "$*" && exit 1; }
model() { { tr -d '\0' <"$ROOT/proc/device-tree/model"; } 2>/dev/null || true; }
is_pi() { [[ $(model) == *"Raspberry Pi"* ]]; }
is_32_bit() { [[ $(dpkg --print-architecture) == armhf ]]; }

# Replace a file with standard input, whole or not at all.
write() {
    mkdir -p "$(dirname "$1")"
    cat >"$1.new"
    sync "$1.new"
    mv -f "$1.new" "$1"
}

refuse_what_cannot_be_served() {
    [[ $(id -u) == 0 ]] || stop "Run this with sudo."
    [[ -d $ROOT/run/systemd/system ]] || stop "This needs a system that runs systemd, such as Raspberry Pi OS."
    command -v apt-get >/dev/null || stop "This needs Raspberry Pi OS, Debian or Ubuntu."
    [[ $(uname -m) != armv6l ]] || stop "A Pi 1 or a first Pi Zero is too old: use a Pi 2, a Zero 2 or later."
    [[ $(dpkg --print-architecture) =~ ^(arm64|armhf|amd64)$ ]] || stop "This needs an ARM or x86-64 system."
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        stop "This needs Python 3.11 or later: write Raspberry Pi OS Bookworm or later to a new card."
    local needed=500
    if [[ $role == host ]]; then
        ! is_32_bit || stop "A host needs a 64-bit system."
        needed=2000
    fi
    (($(df --output=avail -m "$ROOT/" | tail -n 1) >= needed)) || stop "This needs $needed MB of disk: free some."
    if [[ $role == gauge && ! -e $ETC/gauge.toml && $* != *--idsl* ]] && runs_idsl_firmware; then
        stop "This is an IDSL: add --idsl with the path of its config.txt, which is under /home/pi/programs."
    fi
}

install_packages() {
    local wanted=(python3-venv) missing=() package
    if [[ $role == gauge ]] && is_pi; then wanted+=(python3-lgpio); fi
    if is_32_bit; then wanted+=(python3-numpy); fi # PyPI has no numpy for it
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
    fi
}

# Each version gets an environment of its own, so an upgrade that fails leaves the old one running.
build_environment() {
    mkdir -p "$OPT"
    environment=$(mktemp -d "$OPT/$role-XXXXXX")
    trap '[[ $OPT/$role -ef $environment ]] || rm -rf "$environment"' EXIT
    chmod 755 "$environment"
    local package=${HERE%/*} options=()
    if [[ $role == host ]]; then package+='[host]'; else options=(--system-site-packages); fi
    python3 -m venv "${options[@]}" "$environment"
    "$environment/bin/pip" install --quiet --no-cache-dir --only-binary :all: "$package" ||
        stop "pip could not install Marigraph: check the network and the date, and run this again."
}

add_user() {
    getent passwd "$user" >/dev/null ||
        useradd --system --user-group --no-create-home --home-dir "/var/lib/$user" --shell /usr/sbin/nologin "$user"
    mkdir -p "$ETC" "$ROOT/var/lib/$user"
    chown "$user:$user" "$ROOT/var/lib/$user"
    local group
    for group in "$@"; do
        if getent group "$group" >/dev/null; then usermod --append --groups "$group" "$user"; fi
    done
}

configure_gauge() {
    if [[ ! -e $ETC/gauge.toml ]]; then
        if is_pi && [[ $* != *--idsl* ]]; then set -- --sonar-port /dev/marigraph-sonar "$@"; fi
        "$environment/bin/marigraph-gauge" init -o "$ETC/gauge.toml" "$@"
    elif (($#)); then
        say "$ETC/gauge.toml is kept as it is, so the options are not used."
    fi
}

configure_host() {
    [[ -e $ETC/host.toml ]] || write "$ETC/host.toml" <<'END'
data_dir = "/var/lib/marigraph"

# Without this table the host runs a broker of its own, which only this machine can reach.
# [mqtt]
# url = "mqtt://localhost:1883"
# username = "host@marigraph"
# password_file = "host.password"

[web]
port = 8080
END
}

# The new version must load, and accept the configuration, before it replaces the old. Takes a module and its model.
try_configuration() {
    local problem
    problem=$("$environment/bin/python" -c "
import pathlib, sys, numpy, marigraph_core.config, $1
try:
    marigraph_core.config.load(pathlib.Path(sys.argv[1]), $1.$2)
except ValueError as error:
    sys.exit(str(error))" "$ETC/$role.toml" 2>&1) || stop "$problem Then run this again."
    if [[ -e $ETC/$role.password ]]; then
        chown "root:$user" "$ETC/$role.password"
        chmod 640 "$ETC/$role.password"
    fi
}

# Replace a boot file, keeping the original beside it.
write_boot_file() {
    [[ $(<"$1") != "$2" ]] || return 0
    [[ -e $1.before-marigraph ]] || cp "$1" "$1.before-marigraph"
    write "$1" <<<"$2"
    need_reboot
}

need_reboot() { touch "$ROOT/run/marigraph-reboot"; } # /run is emptied at boot

# 1-Wire takes GPIO 4, which some IDSLs use for their watchdog, so they get it only with a thermometer.
wants_one_wire() {
    ! grep -q '^ *watchdog *=' "$ETC/gauge.toml" || grep -Eq '^ *(thermometer *=|compensation *= *.housing)' "$ETC/gauge.toml"
}

free_the_uart() {
    local boot=$ROOT/boot/firmware lines=(enable_uart=1 dtparam=i2c_arm=on)
    [[ -e $boot/config.txt ]] || boot=$ROOT/boot
    # Either way, the header's pins 8 and 10 become ttyAMA0.
    if [[ $(model) =~ (Pi|Module)\ 5 ]]; then lines+=(dtoverlay=uart0-pi5); else lines+=(dtoverlay=disable-bt); fi
    if wants_one_wire && ! grep -q '^dtoverlay=w1-gpio,' "$boot/config.txt"; then lines+=(dtoverlay=w1-gpio); fi
    write_boot_file "$boot/config.txt" "$(
        sed '/^# Marigraph begins/,/^# Marigraph ends/d' "$boot/config.txt" | grep ''
        printf '%s\n' '# Marigraph begins; its installer rewrites these lines' '[all]' "${lines[@]}" '# Marigraph ends'
    )"
    write_boot_file "$boot/cmdline.txt" "$(sed -E 's/console=(serial0|ttyAMA0|ttyS0)(,[^ ]*)?( |$)//g' "$boot/cmdline.txt")"
    systemctl mask --quiet serial-getty@ttyAMA0.service hciuart.service
    write "$ROOT/etc/modules-load.d/marigraph.conf" <<<i2c-dev
    write "$ROOT/etc/systemd/system.conf.d/marigraph.conf" <"$HERE/watchdog.conf"
    write "$ROOT/etc/systemd/journald.conf.d/marigraph.conf" <"$HERE/journal.conf"
}

name_the_ports() {
    write "$ROOT/etc/udev/rules.d/70-marigraph.rules" <"$HERE/70-marigraph.rules"
    udevadm control --reload
    udevadm trigger --settle --subsystem-match=tty
}

edit_start_up() {
    local file
    for file in "${START_UP[@]}"; do
        if [[ -f $file ]]; then sed -E -i "$1" "$file"; fi
    done
}

runs_idsl_firmware() { grep -Eqs "^[^#]*($FIRMWARE)" "${START_UP[@]}"; }

# Its lines are only commented out. Cron starts the firmware, so a reboot ends it.
retire_idsl_firmware() {
    runs_idsl_firmware || return 0
    edit_start_up "/^[^#]*($FIRMWARE|$REBOOTS)/ s/^/$MARK/"
    need_reboot
    say "The IDSL's firmware will not start again. To undo that: sudo $0 restore-idsl"
}

restore_idsl_firmware() {
    [[ $(id -u) == 0 ]] || stop "Run this with sudo."
    grep -qs "^$MARK" "${START_UP[@]}" || stop "No IDSL firmware was stopped on this machine."
    systemctl disable --now marigraph-gauge.service
    edit_start_up "s/^$MARK//"
    say "The old firmware is back, and Marigraph's data is kept. Now run: sudo reboot"
}

switch_over() {
    local previous old
    previous=$(readlink "$OPT/$role" || true)
    ln -sfn "${environment##*/}" "$OPT/$role"
    mkdir -p "$ROOT/usr/local/bin"
    ln -sfn "/opt/marigraph/$role/bin/$user" "$ROOT/usr/local/bin/$user"
    write "$ROOT/etc/systemd/system/marigraph-$role.service" <"$HERE/marigraph-$role.service"
    for old in "$OPT/$role"-??????; do
        [[ $old == "$environment" || $old == "$OPT/$previous" ]] || rm -rf "$old"
    done
    sync # the power may be pulled the moment that this ends
    systemctl daemon-reload
    systemctl enable --quiet "marigraph-$role.service"
    if [[ $role == gauge && -e $ROOT/run/marigraph-reboot ]]; then
        say "Installed. The gauge starts at the next boot: sudo reboot"
    elif systemctl restart "marigraph-$role.service"; then
        say "The $role is running. Its log: journalctl -u marigraph-$role -f"
    elif [[ -n $previous ]]; then
        ln -sfn "$previous" "$OPT/$role"
        systemctl restart "marigraph-$role.service" || true
        stop "The new version did not start, so the old one is back: see journalctl -u marigraph-$role"
    else
        stop "The $role did not start: see journalctl -u marigraph-$role"
    fi
}

role=gauge
case ${1:-} in
    -h | --help) usage && exit ;;
    restore-idsl) restore_idsl_firmware; exit ;;
    gauge | host) role=$1 && shift ;;
    "" | -*) ;;
    *) usage >&2 && exit 2 ;;
esac
if [[ $role == host ]] && (($#)); then usage >&2 && exit 2; fi

refuse_what_cannot_be_served "$@"
install_packages
build_environment
if [[ $role == gauge ]]; then
    user=marigraph-gauge
    add_user dialout gpio i2c
    name_the_ports
    configure_gauge "$@"
    try_configuration marigraph_gauge.config GaugeConfig
    if is_pi; then free_the_uart; fi
    retire_idsl_firmware
else
    user=marigraph
    add_user
    configure_host
    try_configuration marigraph.service.settings Settings
fi
switch_over
