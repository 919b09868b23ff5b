"""Precision by CSLS from the full matrix of cosines, in batches: SOURCE.vec TARGET.vec DICTIONARY DEVICE."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch


def read_vectors(path: str, device: str) -> tuple[dict[str, int], torch.Tensor]:
    with Path(path).open() as lines:
        next(lines)
        rows = {word: np.fromstring(rest, np.float32, sep=" ") for word, rest in (line.split(" ", 1) for line in lines)}
    vectors = torch.from_numpy(np.stack(list(rows.values()))).to(device)
    return {word: row for row, word in enumerate(rows)}, torch.nn.functional.normalize(vectors)


def main(first: str, second: str, dictionary: str, device: str) -> None:
    (source_rows, source), (target_rows, target) = read_vectors(first, device), read_vectors(second, device)
    gold_rows = defaultdict(set)
    for word, translation in map(str.split, Path(dictionary).read_text().splitlines()):
        gold_rows[source_rows[word]].add(target_rows[translation])
    cosines = target.new_empty(512, len(source))
    hubness = torch.cat(
        [torch.mm(batch, source.T, out=cosines[: len(batch)]).topk(10).values.mean(1) for batch in target.split(512)]
    )
    scores = 2 * source[list(gold_rows)] @ target.T - hubness
    predictions = list(zip(gold_rows.values(), scores.topk(10).indices.tolist(), strict=True))
    print(
        json.dumps(
            {
                k: np.mean([not expected_rows.isdisjoint(rows[:k]) for expected_rows, rows in predictions])
                for k in (1, 5, 10)
            }
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
