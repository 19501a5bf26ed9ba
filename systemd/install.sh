#!/bin/bash
# Installs or upgrades a Marigraph service. It may be run again at any time, and keeps data and configuration.
# It takes the wheels from the bundle that it is in. In Marigraph's source, it first fetches them with bundle.py.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [gauge] [OPTIONS]   a gauge; OPTIONS go to marigraph-gauge init, the first time
       sudo systemd/install.sh host                a host
       sudo systemd/install.sh rollback [host]     go back to the version before the last upgrade
       sudo systemd/install.sh restore-idsl        give an IDSL back to its old firmware

An upgrade is kept only once records flow again. --trial-seconds N sets how long it may take (default 300).
With 0, an upgrade only has to start.

Example: sudo systemd/install.sh --idsl /home/pi/programs/pyTAD/config.txt
END
}

HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
ROOT=${MARIGRAPH_ROOT:-} # In tests, a folder stands for the root.
WHEELS=${HERE%/*}/wheels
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
is_bundle() { [[ -d ${HERE%/*}/wheels ]]; }
is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
require_root() { [[ $(id -u) == 0 ]] || stop "Run this with sudo."; }
versions() { python3 "$HERE/versions.py" "$@"; }
is_32_bit() { [[ $(dpkg --print-architecture) == armhf ]]; }

# Replace a file with standard input, whole or not at all.
write() {
    mkdir -p "$(dirname "$1")"
    cat >"$1.new"
    sync "$1.new"
    mv -f "$1.new" "$1"
}

refuse_what_cannot_be_served() {
    require_root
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

check_wheels() {
    architecture=$(dpkg --print-architecture)
    python=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    checksums=$role-$architecture-python$python.sha256
    if is_bundle; then
        [[ -e $WHEELS/$checksums ]] || stop "This bundle is for another machine. Make one with:" \
            "make bundle OPTIONS='--role $role --architecture $architecture --python $python'"
        (cd "$WHEELS" && sha256sum --check --status "$checksums") ||
            stop "This bundle is damaged: copy it to this machine again."
    elif [[ ! -e ${HERE%/*}/pyproject.toml ]]; then
        stop "To install or upgrade, run systemd/install.sh in a bundle or in Marigraph's source."
    fi
}

install_packages() {
    local needed=() missing=() package
    if ! is_bundle; then needed+=(python3-venv); fi
    if is_32_bit; then needed+=(python3-numpy); fi # NumPy publishes no wheel for 32-bit ARM.
    for package in "${needed[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]})); then
        apt-get update || true
        apt_install "${missing[@]}" || stop "apt could not install ${missing[*]}: check the network, and run this again."
    fi
    # Plain Debian has no such package, and a gauge that uses no pins does not need it.
    if [[ $role == gauge ]] && is_pi && ! is_installed python3-lgpio; then
        apt_install python3-lgpio >/dev/null 2>&1 ||
            say "python3-lgpio could not be installed. Only the [pins] of gauge.toml need it."
    fi
}

apt_install() { DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; }

remove_scratch() {
    [[ $OPT/$role -ef $environment ]] || rm -rf "$environment"
    rm -rf "$OPT/$role.download"
}

fetch_wheels() {
    local scratch=$OPT/$role.download
    rm -rf "$scratch"
    python3 -m venv "$scratch"
    WHEELS=$scratch/wheels
    PIP_NO_CACHE_DIR=1 "$scratch/bin/python" "$HERE/bundle.py" --wheels-only --output "$WHEELS" \
        --role "$role" --architecture "$architecture" --python "$python"
}

# Each version gets an environment of its own, so an upgrade that fails leaves the old one running.
build_environment() {
    mkdir -p "$OPT"
    environment=$(mktemp -d "$OPT/$role-XXXXXX")
    trap remove_scratch EXIT
    chmod 755 "$environment"
    is_bundle || fetch_wheels

    local wheels=() options=() name unpacker
    while read -r _ name; do
        if [[ $name == installer-* ]]; then unpacker=$WHEELS/$name; else wheels+=("$WHEELS/$name"); fi
    done <"$WHEELS/$checksums"
    # A gauge takes lgpio from the system. Every wheel is installed whatever the system holds, and takes precedence.
    if [[ $role == gauge ]]; then options=(--system-site-packages); fi
    python3 -m venv --without-pip "${options[@]}" "$environment"
    PYTHONPATH=$unpacker "$environment/bin/python" -m installer --no-compile-bytecode --overwrite-existing "${wheels[@]}"
    # The service may not write here, so it would otherwise compile every module at every start.
    "$environment/bin/python" -m compileall -qq -j 0 -x '/(tests|distutils|f2py)/' "$environment/lib" || true
    if [[ $role == gauge ]]; then
        # Its service runs without docstrings, and the system holds no such bytecode of the standard library.
        PYTHONPYCACHEPREFIX=$environment/bytecode "$environment/bin/python" -OO -m marigraph_gauge.cli._preload || true
    fi
    cp "$HERE/marigraph-$role.service" "$environment"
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

# Remote commands edit gauge.toml, so it moves to a folder that the service may write. The secrets stay in root's folder.
let_the_gauge_edit_its_configuration() {
    [[ ! -L $ETC/gauge.toml ]] || return 0
    mkdir -p "$ETC/gauge"
    cp --remove-destination "$ETC/gauge.toml" "$ETC/gauge/gauge.toml"
    chown --no-dereference "$user:$user" "$ETC/gauge" "$ETC/gauge/gauge.toml"
    sync "$ETC/gauge/gauge.toml"
    ln -sfn gauge/gauge.toml "$ETC/gauge.toml"
}

# A shared folder, such as /srv, must keep its owner.
is_only_for_the_log() {
    local file
    [[ ! -e $1/log.sqlite ]] || return 0
    for file in "$1"/*; do
        [[ ! -e $file || $file == */lost+found ]] || return 1
    done
}

# The service may write only where it is allowed to. It starts even if the log's disk is missing, because it must measure.
let_the_gauge_write_its_log() {
    local folder drop_in=$ROOT/etc/systemd/system/marigraph-gauge.service.d/data-dir.conf
    folder=$(versions data-dir gauge)
    case $folder in
        /var/lib/marigraph-gauge) rm -f "$drop_in" && return ;;
        /home/* | /root/*) stop "The service cannot see $folder: set another data_dir in $ETC/gauge.toml." ;;
        *[\"\\[:cntrl:]]*) stop "systemd cannot take the name $folder: set another data_dir in $ETC/gauge.toml." ;;
    esac
    mkdir -p "$ROOT$folder"
    # On a disk with no owners, such as one with FAT, chown fails.
    if ! { is_only_for_the_log "$ROOT$folder" && chown "$user:$user" "$ROOT$folder"; }; then
        say "$folder keeps its owner, so see that the gauge may write there: run sudo marigraph-gauge check."
    fi
    printf '[Service]\nReadWritePaths="-%s"\n' "${folder//%/%%}" | write "$drop_in"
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

protect_secrets() {
    local secret
    for secret in "$ETC/$role.password" "$ETC/$role.key"; do
        if [[ -e $secret ]]; then
            chown "root:$user" "$secret"
            chmod 640 "$secret"
        fi
    done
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
    if [[ ! -e $boot/config.txt || ! -e $boot/cmdline.txt ]]; then
        say "This Pi has no config.txt and cmdline.txt in /boot, so turn the UART on and its console off yourself."
        return
    fi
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
}

survive_hangs() {
    write "$ROOT/etc/systemd/system.conf.d/marigraph.conf" <"$HERE/watchdog.conf"
    write "$ROOT/etc/systemd/journald.conf.d/marigraph.conf" <"$HERE/journal.conf"
    systemctl restart systemd-journald.service
    journalctl --flush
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
    require_root
    grep -qs "^$MARK" "${START_UP[@]}" || stop "No IDSL firmware was stopped on this machine."
    systemctl disable --now marigraph-gauge.service
    edit_start_up "s/^$MARK//"
    say "The old firmware is back, and Marigraph's data is kept. Now run: sudo reboot"
}

# The installer stays on the machine, for the trial and for a rollback.
install_commands() {
    write "$OPT/installer/versions.py" <"$HERE/versions.py"
    write "$OPT/installer/install.sh" <"$HERE/install.sh"
    chmod 755 "$OPT/installer/install.sh"
    write "$ROOT/etc/systemd/system/marigraph-trial@.service" <"$HERE/marigraph-trial@.service"
    mkdir -p "$ROOT/usr/local/bin" "$ROOT/usr/local/sbin"
    ln -sfn /opt/marigraph/installer/install.sh "$ROOT/usr/local/sbin/marigraph-install"
    ln -sfn "/opt/marigraph/$role/bin/$user" "$ROOT/usr/local/bin/$user"
}

refuse_usage() {
    usage >&2
    exit 2
}

role=gauge
case ${1:-} in
    -h | --help) usage && exit ;;
    restore-idsl)
        restore_idsl_firmware
        exit
        ;;
    rollback)
        [[ $# -le 2 && ${2:-gauge} =~ ^(gauge|host)$ ]] || refuse_usage
        require_root
        versions rollback "${2:-gauge}"
        exit
        ;;
    gauge | host) role=$1 && shift ;;
    "" | -*) ;;
    *) refuse_usage ;;
esac

trial_options=()
init_options=()
while (($#)); do
    if [[ $1 == --trial-seconds ]]; then
        [[ ${2:-} =~ ^[0-9]{1,6}$ ]] || stop "--trial-seconds takes a whole number, such as 600."
        trial_options=("$1" "$2")
        shift
    else
        init_options+=("$1")
    fi
    shift
done
if [[ $role == host ]] && ((${#init_options[@]})); then refuse_usage; fi

refuse_what_cannot_be_served "${init_options[@]}"
check_wheels
install_packages
build_environment
if [[ $role == gauge ]]; then
    user=marigraph-gauge
    add_user dialout gpio i2c
    name_the_ports
    configure_gauge "${init_options[@]}"
    versions check gauge "$environment"
    let_the_gauge_write_its_log
    let_the_gauge_edit_its_configuration
    if is_pi; then
        free_the_uart
        survive_hangs
    fi
    retire_idsl_firmware
else
    user=marigraph
    add_user
    configure_host
    versions check host "$environment"
fi
protect_secrets
install_commands
versions switch "$role" "$environment" "${trial_options[@]}"
