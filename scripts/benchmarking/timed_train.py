"""fairseq-train with timing: timed_train.py WARM_UP_UPDATES FAIRSEQ_FLAGS...

An untrained network's output length distorts the timing, so both trainers must generate back-translations exactly
as long as their input. Both are timed over the same calls, and by the same count of real target tokens.
"""

import json
import sys
import time
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator
from fairseq.trainer import Trainer
from fairseq_cli import train
from torch.utils.flop_counter import FlopCounterMode

from anchored_nmt.decoding import greedy
from anchored_nmt.decoding.search import Search
from anchored_nmt.training.batch_builder import ROUND_UPDATES


def fix_output_lengths() -> None:
    generate, argmax = SequenceGenerator.generate, greedy.argmax

    def generate_to_length(self: Any, models: Any, sample: Any, **options: Any) -> Any:
        # The peer's source has a language token and an end token besides the sentence.
        self.max_len_a = 0
        self.min_len = self.max_len_b = round(float(sample["net_input"]["src_lengths"].float().mean())) - 2
        return generate(self, models, sample, **options)

    def argmax_without_eos(logits: torch.Tensor) -> torch.Tensor:
        logits[:, 0] = -torch.inf
        return argmax(logits)

    SequenceGenerator.generate, greedy.argmax = generate_to_length, argmax_without_eos
    Search.compute_max_lengths = lambda self, lengths: lengths  # type: ignore[method-assign]


def main() -> None:
    warm_up = int(sys.argv.pop(1))
    step, reduce = Trainer.train_step, Trainer._reduce_and_log_stats
    totals = {"tokens": 0.0, "updates": 0.0, "started": 0.0, "operations": 0.0, "counted_tokens": 0.0}

    def count_tokens(self: Any, logs: Any, *arguments: Any) -> Any:
        totals["tokens"] += sum(float(log["ntokens"]) for log in logs)
        return reduce(self, logs, *arguments)

    def time_step(self: Any, samples: Any) -> Any:
        updates = self.get_num_updates()
        if updates == warm_up:
            totals.update(counted_tokens=totals["tokens"], tokens=0, updates=0, started=time.perf_counter())
        if updates < warm_up == ROUND_UPDATES:  # Our warm-up is one whole round, whose matrix work is counted.
            with FlopCounterMode(display=False, custom_mapping=ONEDNN_PRODUCT) as counter:
                result = step(self, samples)
            totals["operations"] += counter.get_total_flops() * self.data_parallel_world_size
        else:
            result = step(self, samples)
        totals["updates"] += 1
        if updates + 1 == self.cfg.optimization.max_update:
            if self.cuda:
                torch.cuda.synchronize()
            if self.is_data_parallel_master:
                print("TIMED", json.dumps(totals | {"seconds": time.perf_counter() - totals["started"]}), flush=True)
            sys.exit()
        return result

    Trainer.train_step, Trainer._reduce_and_log_stats = time_step, count_tokens
    fix_output_lengths()
    train.cli_main()


ONEDNN_PRODUCT = {torch.ops.mkldnn._linear_pointwise: lambda x, weight, *_, **__: 2 * x[0] * x[1] * weight[0]}

if __name__ == "__main__":
    main()
