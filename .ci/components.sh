# Sourced by .ci/run and .ci/real: installs and starts the real programs that the tests drive.
# Needs root on Debian or Ubuntu for whatever is not there yet.

STATE=${EARTHRECORD_CI_STATE:-/var/tmp/earthrecord-ci}
mkdir -p "$STATE"

apt_install() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# await LOG COMMAND...: waits until the command succeeds, and shows the log if it never does.
await() {
    for _ in $(seq 120); do
        "${@:2}" >/dev/null 2>&1 && return
        sleep 0.5
    done
    tail -n 40 "$1"
    return 1
}

start_docker() {
    docker info >/dev/null 2>&1 && return
    export DOCKER_HOST=unix://$STATE/docker.sock
    docker info >/dev/null 2>&1 && return
    command -v dockerd >/dev/null || apt_install docker.io
    # What a killed engine left here would keep the next one from starting.
    rm -rf "$STATE/docker.pid" "$STATE/docker-exec/containerd"
    setsid dockerd --host "$DOCKER_HOST" --data-root "$STATE/docker-root" \
        --exec-root "$STATE/docker-exec" --pidfile "$STATE/docker.pid" \
        --bridge=none --iptables=false --ip-forward=false --ip-masq=false \
        </dev/null >"$STATE/docker.log" 2>&1 &
    STARTED_DOCKER=yes
    await "$STATE/docker.log" docker info
}

stop_docker() {
    if [ -n "${STARTED_DOCKER:-}" ]; then kill "$(cat "$STATE/docker.pid")"; fi
}

# Where no container registry is in reach, the real Dockerfile is built on a stand-in for its base:
# a minimal Debian with this machine's micromamba and certificates.
make_base_image() {
    BASE_IMAGE=earthrecord-ci-base:1
    docker image inspect "$BASE_IMAGE" >/dev/null 2>&1 && return
    command -v mmdebstrap >/dev/null || apt_install mmdebstrap
    local bundle=/etc/ssl/certs/ca-certificates.crt
    mmdebstrap --quiet --variant=minbase --include=ca-certificates \
        --customize-hook="copy-in $(command -v micromamba) /usr/local/bin" \
        --customize-hook="upload $bundle $bundle" \
        bookworm "$STATE/base.tar" /etc/apt/sources.list.d/debian.sources
    docker import --change "ENV SSL_CERT_FILE=$bundle" "$STATE/base.tar" "$BASE_IMAGE" >/dev/null
    rm "$STATE/base.tar"
}

install_apptainer() {
    [ -x "$STATE/tools/bin/apptainer" ] ||
        micromamba create --quiet --yes --prefix "$STATE/tools" --channel conda-forge apptainer
    export PATH=$PATH:$STATE/tools/bin
}

start_components() {
    command -v bwrap >/dev/null || apt_install bubblewrap
    command -v chromium >/dev/null || apt_install chromium fonts-liberation
    command -v npm >/dev/null || apt_install npm
    [ -e /usr/share/wordnet/index.sense ] || apt_install wordnet-base wordnet-sense-index
    install_apptainer
    start_docker
    [ -n "${EARTHRECORD_CI_REGISTRY:-}" ] || make_base_image
}
