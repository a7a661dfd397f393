#!/usr/bin/env bash
# sbatch deploy/slurm.sh train homes.csv --target price --model mlp
#
# The run is runs/JOB_ID. It goes on from its checkpoint after preemption, and queues itself again before the time limit.
# sbatch's own flags beat these; --gres=none does without a GPU.
#SBATCH --job-name=snug
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --gres=gpu:1
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# A cluster need not enforce what it grants, so snug is told its cores.
snug "$@" --out "runs/$SLURM_JOB_ID" --resume --threads "$SLURM_CPUS_PER_TASK" --json &
child=$! out_of_time=false

# Slurm sends TERM to snug too, and this shell must outlast its checkpoint.
trap : TERM
trap 'out_of_time=true; kill -TERM $child' USR1
while kill -0 $child 2>/dev/null; do
    wait $child
done
wait $child
status=$?

if $out_of_time && ((status != 0)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
