#!/usr/bin/env bash
# From the project's folder, with its environment active:
#
#   anchored-nmt prepare ... --device cuda --processes 32 > stages.txt
#   sbatch --nodes 4 --gpus-per-node 8 --time 24:00:00 scripts/slurm.sbatch stages.txt
#
# Five minutes before the time limit, Slurm's SIGTERM makes the ranks save, and the job requeues itself to go on.
#SBATCH --job-name anchored-nmt
#SBATCH --ntasks-per-node 1
#SBATCH --exclusive
#SBATCH --signal TERM@300
#SBATCH --requeue
#SBATCH --open-mode append
set -euo pipefail
stages=${1:?usage: sbatch slurm.sbatch STAGES_FILE}
if [[ ${PROCESSES_PER_NODE:-gpu} == gpu ]] && grep -q -e ' --cpu\b' "$stages"; then
  echo "error: $stages: planned for a CPU; prepare a new run with --device cuda --processes GPUS," \
    "or set PROCESSES_PER_NODE for CPU ranks" >&2
  exit 1
fi
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

checkpoint_times() {
  xargs printf '%s\n' <"$stages" | sed -n '/^--save-dir$/{n;p}' | while IFS= read -r folder; do
    stat --format %y "$folder/checkpoint_last.pt" 2>/dev/null || true
  done
}
before=$(checkpoint_times)

status=0
# Each node's own shell must expand SLURM_NODEID, hence the single quotes.
srun bash -c 'exec scripts/launch_nodes.sh "$@" --node-rank "$SLURM_NODEID"' launch "$stages" \
  --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${PROCESSES_PER_NODE:-gpu}" \
  --master-addr "$first_node" --master-port $((20000 + SLURM_JOB_ID % 10000)) || status=$?

# The warning leaves the job running. A job that was cancelled or preempted is no longer, and is not ours to requeue.
if ((status == 143)) && [[ $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) == RUNNING ]]; then
  if [[ $(checkpoint_times) == "$before" ]]; then
    echo "error: the job was stopped before it had saved anything new; submit it with a longer --time" >&2
  else
    scontrol requeue "$SLURM_JOB_ID" || echo "error: the job was not requeued; submit it again to go on" >&2
  fi
fi
exit "$status"
