"""A placeholder dataset for fairseq. The stage builds the real batches, which depend on the current networks."""

from typing import Any

from fairseq.data import FairseqDataset
from fairseq.data.iterators import EpochBatchIterator

EPOCH_UPDATES = 1_000  # As in XLM, an epoch is a fixed amount of training, whatever the size of the corpora.


class BatchIndexDataset(FairseqDataset):
    """Each item is the index of a batch within its update. Validation has a single item."""

    def __init__(self, training: bool) -> None:
        self._training = training

    def __getitem__(self, batch_index: int) -> dict[str, int]:
        return {"turn": batch_index}

    def collater(self, items: list[dict[str, int]]) -> dict[str, int]:
        return items[0]

    def build_iterator(self, epoch: int, batches_per_update: int) -> EpochBatchIterator:
        batch_indices = (
            [[batch_index] for batch_index in range(batches_per_update)] * EPOCH_UPDATES if self._training else [[0]]
        )
        return _BatchIndexIterator(self, self.collater, batch_indices, epoch=epoch, disable_shuffling=True)


class _BatchIndexIterator(EpochBatchIterator):
    """Its position is saved in updates, so a run can resume with other ranks or another --update-freq."""

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"turns": len(self)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(
            state | {"iterations_in_epoch": state["iterations_in_epoch"] * len(self) // state["turns"]}
        )
