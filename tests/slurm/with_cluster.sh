#!/usr/bin/env bash
# Runs a command against a one-node SLURM cluster on loopback, and stops the cluster afterwards.
set -euo pipefail

[ "$(id -u)" = 0 ] || { echo "The test cluster needs root: use a container or a throwaway machine." >&2; exit 1; }
if ! hash slurmctld slurmd sbatch munged 2>/dev/null; then
    echo "Installing Debian's SLURM."
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq slurmctld slurmd slurm-client munge
fi

home=$(mktemp -d)
chmod 755 "$home"
mkdir "$home/state" "$home/spool"
export SLURM_CONF=$home/slurm.conf

stop() {
    scancel --me 2>/dev/null || true
    for daemon in slurmd slurmctld munged; do
        pid=$(cat "$home/$daemon.pid" 2>/dev/null) || continue
        kill "$pid" 2>/dev/null && timeout 10 tail --pid "$pid" --sleep-interval 0.1 -f /dev/null || true
    done
    rm -rf "$home"
}
trap stop EXIT

host=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$home/munge.socket,cred_expire=10
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF

mungekey --create --keyfile "$home/munge.key"
munged --force --key-file "$home/munge.key" --socket "$home/munge.socket" --pid-file "$home/munged.pid" \
    --log-file "$home/munged.log" --seed-file "$home/munged.seed"
slurmctld
slurmd
timeout 60 bash -c 'until [ "$(sinfo --noheader --format=%t)" = idle ]; do sleep 1; done' ||
    { tail "$home"/slurm*.log >&2; exit 1; }

"$@"
