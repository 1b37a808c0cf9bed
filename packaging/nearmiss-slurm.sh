#!/bin/sh
#SBATCH --job-name=nearmiss
#SBATCH --output=nearmiss-%A_%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#
# Runs one campaign as a Slurm job array. The arguments are those of `nearmiss fuzz`:
#
#     sbatch --array=1-16 --cpus-per-task=4 nearmiss-slurm ftp -o out -t 8h -- ./server
#
# Every node must see the campaign folder, the server and nearmiss; NEARMISS names the program if it
# is not on the PATH. The first task creates the folder and the others join it. So does a task that
# is requeued, and it goes on from all that the campaign has stored.
set -eu

if [ $# -eq 0 ] || [ -z "${SLURM_JOB_ID:-}" ]; then
    echo "usage: sbatch --array=1-N nearmiss-slurm PROTOCOL -o OUT [OPTIONS] -- SERVER [ARG...]" >&2
    exit 2
fi

echo "task ${SLURM_ARRAY_TASK_ID:-0} on ${SLURMD_NODENAME:-?}, restart ${SLURM_RESTART_COUNT:-0}"
# With no shell in between, the SIGTERM of scancel or of a time limit ends the campaign cleanly.
exec "${NEARMISS:-nearmiss}" fuzz --join -j "${SLURM_CPUS_PER_TASK:-1}" "$@"
