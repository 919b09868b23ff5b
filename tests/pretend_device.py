"""Train and decode on a fake device whose tensors are stored on the CPU: pretend_device.py DIRECTORY DATA...

Like CUDA, the device rejects operations that mix devices. The script prints each section's count of reads to the host.
Registering a device cannot be undone, so this runs in a separate process.
"""

import json
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from anchored_nmt import Translator
from anchored_nmt.decoding import backend, graphs
from anchored_nmt.decoding.greedy import search_greedily_fixed
from anchored_nmt.decoding.search import Search
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.quality.confidence import Confidence
from anchored_nmt.quality.examples import Examples
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.training.batch_builder import ROUND_UPDATES, BatchBuilder
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.log import Log
from anchored_nmt.training.muon import Muon
from anchored_nmt.training.networks import Networks
from anchored_nmt.training.prefetch import PrefetchConfig
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.scheduler import Plan
from anchored_nmt.training.stage_runner import StageRunner

_setup_privateuseone_for_python_backend("pretend")
torch.pretend.get_amp_supported_dtype = lambda: [torch.float16]
DEVICE, aten = torch.device("pretend", 0), torch.ops.aten
COPIES, INDEXING = {aten._to_copy, aten.copy_}, {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READS = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select}
read_counts, section_stack = Counter(), ["other"]


class FakeDeviceTensor(torch.Tensor):
    def __new__(cls, real_values):
        layout = {
            "strides": real_values.stride(),
            "storage_offset": real_values.storage_offset(),
            "dtype": real_values.dtype,
        }
        self = torch.Tensor._make_wrapper_subclass(cls, real_values.shape, device=DEVICE, **layout)
        self.real_tensor = real_values
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return dispatch_operation(function, arguments, options or {})


def dispatch_operation(function, arguments, options):
    tensors = [tensor for tensor in tree_leaves((arguments, options)) if isinstance(tensor, torch.Tensor)]
    has_fake_tensor, name, target = (
        any(isinstance(tensor, FakeDeviceTensor) for tensor in tensors),
        function.overloadpacket,
        options.get("device"),
    )
    if not has_fake_tensor and (target is None or target.type != DEVICE.type):
        return function(*arguments, **options)
    may_mix = name in COPIES or (name in INDEXING and isinstance(arguments[0], FakeDeviceTensor))
    if (
        has_fake_tensor
        and not may_mix
        and any(not isinstance(tensor, FakeDeviceTensor) and tensor.dim() for tensor in tensors)
    ):
        raise RuntimeError(f"{function} mixes devices")
    moves_to_host = (
        target.type == "cpu" if target else name is aten.copy_ and not isinstance(arguments[0], FakeDeviceTensor)
    )
    read_counts[section_stack[-1]] += (moves_to_host and name in COPIES) or name in READS
    real_values, real_options = tree_map_only(FakeDeviceTensor, lambda tensor: tensor.real_tensor, (arguments, options))
    result = function(*real_values, **real_options | ({"device": torch.device("cpu")} if target else {}))
    if moves_to_host or result is None:
        return result
    return return_and_correct_aliasing(
        function, arguments, options, tree_map_only(torch.Tensor, FakeDeviceTensor, result)
    )


class FakeDeviceMode(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return dispatch_operation(function, arguments, options or {})


class CpuFallbackMode(TorchFunctionMode):
    """torch.lstm has no device-independent kernel, so it runs on the CPU, and its transfers are not counted."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is not torch.lstm:
            return function(*arguments, **options or {})
        assert all(
            isinstance(tensor, FakeDeviceTensor)
            for tensor in tree_leaves(arguments)
            if isinstance(tensor, torch.Tensor)
        )
        cpu_arguments = tree_map_only(
            FakeDeviceTensor, lambda tensor: UncountedTransfer.apply(tensor, "cpu"), arguments
        )
        return tree_map_only(
            torch.Tensor, lambda tensor: UncountedTransfer.apply(tensor, DEVICE), function(*cpu_arguments)
        )


class UncountedTransfer(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, device):
        context.origin = tensor.device
        with count_reads("other"):
            return tensor.to(device)

    @staticmethod
    def backward(context, gradient):
        with count_reads("other"):
            return gradient.to(context.origin), None


@contextmanager
def count_reads(name):
    section_stack.append(name)
    read_counts[name] += 0
    yield
    section_stack.pop()


def train_stage(data, stage, directory):
    networks = Networks(replace(data.network, width=16, heads=2, feed_forward=16, dropout=0), data, stage).to(DEVICE)
    parameters = [parameter for parameter in networks.parameters() if parameter.requires_grad]
    optimizer = Muon(parameters, [parameter for parameter in parameters if parameter.shape == (16, 16)], 1e-3)
    batch_builder = BatchBuilder(data=data, stage=stage, max_tokens=30, batches_per_update=1, seed=1)
    destinations = {"model": directory / "model", "checkpoints": directory, "log": Log(directory / "log.jsonl")}
    options = {"deadline": 0, "prefetch_config": PrefetchConfig(dtype=torch.float32, copy_loss=1e9)}
    runner = StageRunner(batch_builder, networks, Plan(), Budget(updates=2 * ROUND_UPDATES), **destinations, **options)
    for network in networks.trained:  # Fill the caches before reads are counted.
        network.embed_tokens(*map(network.get_output_ids, (0, 1)))
    for update in range(ROUND_UPDATES, 2 * ROUND_UPDATES):
        batch = runner.prefetcher.get_batch(update, 0)
        with count_reads("update"):
            optimizer.zero_grad()
            loss = networks.compute_loss(batch, batch.step.route.get_language_indices(data.languages), 0.1)
            loss.backward()
            optimizer.step()
            runner.record_batch(batch, loss)
            networks.update_averages(update + 1)
        assert loss.device == DEVICE and loss.isfinite()
    assert networks.export_weights(0, {}).tensors
    return networks.averaged[0]


@torch.no_grad()
def check_search(data, network):
    route = data.method.routes[0]
    rows = data.open_corpus("mono", route.target)[torch.arange(4).numpy()]
    searches = (
        Search(max_length_offset=1),
        Search(beam=3, max_length_offset=1, penalty=data.codec.get_penalty(route.source.language)),
    )
    outputs = [list(strategy.translate(network, rows, (0, 1))) for strategy in searches]
    limits = to_device(rows.lengths, DEVICE)
    with count_reads("eight fixed steps"):
        search_greedily_fixed(network, Packed(rows, network.embedding), (0, 1), limits, 8)
    graphed = graphs.GraphedSearch(network, (0, 1), searches[0], capture=lambda step: step)
    assert list(graphed.translate(rows)) == outputs[0]
    assert outputs == [list(strategy.translate(network.cpu(), rows, (0, 1))) for strategy in searches]


def run_stored_models(device):
    """Translating, wait-k, confidence, and a student's search and rescoring."""
    backend.choose_device, lines = lambda name: device, ["The dog waits.", "The big king helps a small cat."]
    model, student = (Path(__file__).parent / "stored" / name for name in ("format-1", "format-1-student"))
    texts = Translator.load(model).translate(lines, "qaa", beam=1)
    return (
        texts,
        [stream.text for stream in Simultaneous.load(model, to="qaa", k=2).translate(lines)],
        [round(score, 3) for score in Confidence.load(model).score(Examples(lines, texts), "qaa")],
        Translator.load(student, rescore=True).translate(lines, "qaa"),
    )


if __name__ == "__main__":
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.inference_mode = torch.no_grad  # It would dispatch composite operations, which this device lacks.
    graphs.SHAPES = ((3, 30),)
    cpu_results = run_stored_models(torch.device("cpu"))
    with FakeDeviceMode(), CpuFallbackMode():
        try:
            torch.ones(2, device=DEVICE) + torch.ones(2)
        except RuntimeError:
            with count_reads("a known read"):
                torch.ones(2, device=DEVICE).cpu()
        for data in map(PreparedData, map(Path, sys.argv[2:])):
            networks = [train_stage(data, stage, Path(sys.argv[1])) for stage in data.method.stages]
            check_search(data, networks[-1])
        with count_reads("stored models"):
            assert run_stored_models(DEVICE) == cpu_results
    print(json.dumps(read_counts))
