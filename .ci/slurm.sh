# Sourced by .ci/real: a Slurm cluster of one node. It authenticates nobody, so it stays on loopback.

SLURM=$STATE/slurm

start_slurm() {
    command -v slurmctld >/dev/null || apt_install slurmctld slurmd slurm-client
    rm -rf "$SLURM"
    mkdir -p "$SLURM/state" "$SLURM/spool"
    export SLURM_CONF=$SLURM/slurm.conf
    # The node claims room for two of the manual's jobs, so that the others wait in the queue.
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$SLURM/state
SlurmdSpoolDir=$SLURM/spool
SlurmctldPidFile=$SLURM/slurmctld.pid
SlurmdPidFile=$SLURM/slurmd.pid
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=32 RealMemory=262144
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE
END
    # They listen at the address of the host's name.
    if ! getent ahostsv4 "$(hostname)" | head -n 1 | grep -q '^127\.0\.0\.1 '; then
        echo "Slurm was not started: the name $(hostname) must stand for 127.0.0.1." >&2
        return 1
    fi
    for daemon in slurmctld slurmd; do
        setsid "$daemon" -D </dev/null >>"$SLURM/log" 2>&1 &
        SLURM_PIDS+=("$!")
    done
    await "$SLURM/log" sh -c 'sinfo --noheader --format %t | grep -x idle'
}

stop_slurm() {
    if [ -n "${SLURM_PIDS:-}" ]; then kill "${SLURM_PIDS[@]}"; fi
}
