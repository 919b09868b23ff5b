"""Train and run each part of the direct speech model on the fake device: pretend_speech.py ENCODER RECORDINGS"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pretend_device import DEVICE, FakeDeviceMode, FakeDeviceTensor, UncountedTransfer
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.speech.direct import search
from anchored_nmt.speech.direct.config import SIZES, DecodingConfig, LossConfig, UnitConfig
from anchored_nmt.speech.direct.extractor import train_extractor
from anchored_nmt.speech.direct.losses import Batch, compute_batch_loss
from anchored_nmt.speech.direct.network import Teacher, UnitStudent
from anchored_nmt.speech.direct.recordings import find_recordings
from anchored_nmt.speech.direct.spectrogram import compute_log_mel
from anchored_nmt.speech.direct.vocoder import Vocoder

CONFIG = replace(SIZES["small"], width=16, heads=2, encoder_layers=1, decoder_layers=1).network


class CpuFallbackMode(TorchFunctionMode):
    """These functions have no device-independent kernel, so they run on the CPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function not in (torch.conv1d, torch.conv2d, F.ctc_loss, F.group_norm):
            return function(*arguments, **options or {})
        inputs = arguments, options or {}
        assert all(
            isinstance(tensor, FakeDeviceTensor) for tensor in tree_leaves(inputs) if isinstance(tensor, torch.Tensor)
        )
        arguments, options = tree_map_only(
            FakeDeviceTensor, lambda tensor: UncountedTransfer.apply(tensor, "cpu"), inputs
        )
        return UncountedTransfer.apply(function(*arguments, **options), DEVICE)


def main(encoder, directory):
    recordings = find_recordings(Path(directory))[:2]
    units = UnitConfig(encoder=encoder, layer=1, clusters=6, updates=1, vocoder_updates=1, size="small", seed=1)
    frames = RaggedArray.from_lists(
        [train_extractor(recordings, units, DEVICE).label_frames(recordings[0].read_samples()).tolist()]
    )
    spectrograms = [compute_log_mel(recordings[0].read_samples())]
    vocoder = Vocoder(CONFIG, 6).to(DEVICE)
    vocoder.compute_loss(frames, spectrograms).backward()
    assert vocoder.synthesise_speech(np.arange(6)).any()
    teacher = Teacher(replace(CONFIG, dropout=0), 6, 3, 2, {})
    student = UnitStudent.from_teacher(teacher).to(DEVICE)
    batch = Batch(
        [spectrograms[0][:24]],
        RaggedArray.from_lists([[1, 2]]),
        RaggedArray.from_lists([[3, 1, 4]]),
        np.random.default_rng(0),
    )
    for network in teacher.to(DEVICE), student:
        compute_batch_loss(network, batch, LossConfig()).backward()
        assert len(search.translate_to_units(network, batch.spectrograms, DecodingConfig(beam=2), teacher).tokens)


if __name__ == "__main__":
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    search.translate_to_units, search.fill_slots = (
        torch.no_grad()(function.__wrapped__) for function in (search.translate_to_units, search.fill_slots)
    )
    torch.cpu._is_avx512_bf16_supported = lambda: False
    with FakeDeviceMode(), CpuFallbackMode():
        main(*sys.argv[1:])
