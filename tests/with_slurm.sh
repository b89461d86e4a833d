#!/bin/bash
# Run a command beside a throw-away one-node Slurm:
#
#   sudo apt-get install slurm-wlm munge iproute2
#   sudo tests/with_slurm.sh .venv/bin/pytest -m slow tests/test_slurm.py
#
# It all runs in namespaces of its own. Loopback is the only network there, the machine's own Slurm and
# munge are not touched, and every daemon ends with the command.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --mount-proc --kill-child bash "$0" "$@"
fi

hostname localhost
ip link set lo up
# With 127.0.0.1 alone, glibc holds that there is no IPv4, and Slurm can resolve no address.
ip address add 127.0.0.2/8 dev lo

state=$(mktemp -d /tmp/lipdyna-slurm.XXXXXX)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
export SLURM_CONF=$state/slurm.conf LIPDYNA_TEST_SLURM=1
# One CPU and two partitions, so that a job in `urgent` must pre-empt one in `normal`.
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobRequeue=0
KillWait=8
NodeName=localhost NodeAddr=127.0.0.1 CPUs=1 RealMemory=8192
PartitionName=normal Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
CONF

mungekey --create --keyfile "$state/munge.key"
munged --socket "$state/munge.socket" --key-file "$state/munge.key" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/munge.seed"
slurmctld -D > "$state/slurmctld.log" 2>&1 &
slurmd -D > "$state/slurmd.log" 2>&1 &

for _ in $(seq 30); do
    if [ "$(sinfo --noheader --partition normal --format %t)" = idle ]; then
        "$@"
        exit
    fi
    sleep 1
done
tail "$state"/*.log >&2
exit 1
