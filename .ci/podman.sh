# Sourced by .ci/real: Podman's Docker-compatible service, on a socket and a store of its own.

PODMAN=$STATE/podman-service
PODMAN_HOST=unix://$PODMAN/socket

start_podman() {
    local prefix=$STATE/podman
    [ -x "$prefix/bin/podman" ] ||
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge podman
    # It looks for the package's policy on images only in /etc and in its user's home.
    install -D -t "$PODMAN/.config/containers" "$prefix/etc/containers/policy.json"
    HOME=$PODMAN PATH=$prefix/bin:$PATH setsid podman --root "$PODMAN/root" \
        --runroot "$PODMAN/run" --tmpdir "$PODMAN/tmp" --cgroup-manager cgroupfs \
        system service --time 0 "$PODMAN_HOST" </dev/null >"$PODMAN/log" 2>&1 &
    PODMAN_PID=$!
    await "$PODMAN/log" docker --host "$PODMAN_HOST" version
}

copy_image_to_podman() {
    docker --host "$PODMAN_HOST" image inspect "$1" >/dev/null 2>&1 && return
    docker save "$1" | docker --host "$PODMAN_HOST" load
}

stop_podman() {
    if [ -n "${PODMAN_PID:-}" ]; then kill "$PODMAN_PID"; fi
}
