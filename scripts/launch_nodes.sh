#!/usr/bin/env bash
# Run each stage under torchrun. Start this on every node; the run's folder must be on a file system that all share.
#
#   anchored-nmt prepare ... --device cuda --processes 16 > stages.txt
#   scripts/launch_nodes.sh stages.txt --nnodes 2 --node-rank 0 --nproc-per-node 8 --master-addr HOST
#
# Started again, it passes quickly through finished stages and resumes the first unfinished one.
set -euo pipefail
stages=${1:?usage: launch_nodes.sh STAGES_FILE TORCHRUN_FLAGS...}
shift

# A signal must reach the ranks, which save before they leave. By default torchrun kills them after 30 seconds.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-270}
# torchrun then ends with 1, as after a failure. Our 143 tells slurm.sbatch that the run may go on.
trap 'set +e; kill -TERM "$!"; wait "$!"; exit 143' TERM INT
while IFS= read -r command; do
  if [[ $command == "torchrun "* ]]; then # Its flags are for a single machine.
    command=${command#* --no-python }
  fi
  if [[ $command != "fairseq-train "* ]]; then
    echo "error: $stages: not the commands that anchored-nmt prepare prints" >&2
    exit 1
  fi
  eval "torchrun \"\$@\" --no-python $command </dev/null &"
  wait "$!"
done <"$stages"
