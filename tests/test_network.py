import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.decoding import graphs
from anchored_nmt.decoding.beam import _select_top_k
from anchored_nmt.decoding.greedy import GreedySearch, search_greedily, search_greedily_fixed
from anchored_nmt.decoding.search import Search
from anchored_nmt.model import products
from anchored_nmt.model.cache import FixedCache
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.layers import add_with_dropout
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.transformer import OutputProjection, Transformer
from anchored_nmt.training.losses import Batch, compute_batch_loss, compute_cross_entropy
from anchored_nmt.training.muon import orthogonalise_matrices
from anchored_nmt.training.sizes import SIZES

CONFIG = replace(SIZES["paper"].network, width=16, heads=2, feed_forward=24, dropout=0)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def make_random_network(config: NetworkConfig = CONFIG, size=12):
    """Its weights are large and all different, so that its output depends on its input."""
    torch.manual_seed(0)
    network = Transformer(config, size).initialise().eval()
    for parameter in network.parameters():
        if parameter.dim() == 2:
            torch.nn.init.normal_(parameter, std=0.3)
    return network


def make_random_rows(count, max_length=20, seed=0):
    rng = np.random.default_rng(seed)
    return RaggedArray.from_lists([rng.integers(3, 12, rng.integers(1, max_length)) for _ in range(count)])


@torch.no_grad()
def compute_uncached_log_probs(network, source, target):
    """[target tokens + 1, columns], from one whole pass as in training."""
    source, previous = (
        Packed(RaggedArray.from_lists([row]), network.embedding) for row in ([*source, EOS], [EOS, *target])
    )
    source_vectors, target_vectors = network.embed_tokens(source.tokens, previous.tokens)
    states = network.decode(target_vectors, previous, 1, network.encode(source_vectors, source, 0), source)
    return network.build_projection(1).compute_logits(states).log_softmax(1)


@pytest.mark.parametrize("device", DEVICES)
def test_cached_and_uncached_decoding_agree(device):
    network, rows, search = make_random_network(), make_random_rows(30), Search(max_length_ratio=1, max_length_offset=4)
    outputs = search.translate(copy.deepcopy(network).to(device), rows, (0, 1))
    assert len(set(outputs.lengths)) > 3
    for source, output, limit in zip(rows, outputs, search.compute_max_lengths(rows.lengths), strict=True):
        log_probs = compute_uncached_log_probs(network, source, output)
        log_probs[0, 0] = -torch.inf
        predicted_ids = network.get_output_ids(1)[log_probs.argmax(1)].tolist()
        assert predicted_ids[:-1] == output
        assert predicted_ids[-1] == EOS or len(output) == limit


@pytest.mark.parametrize("device", DEVICES)
@torch.no_grad()
def test_fixed_shape_greedy_search_agrees_with_the_one_that_drops_finished_rows(device):
    network, rows = make_random_network().to(device), make_random_rows(30)
    limits = torch.tensor(rows.lengths, device=device)
    arguments = network, Packed(rows.append_token(EOS), network.embedding), (0, 1), limits, 21
    assert torch.equal(search_greedily_fixed(*arguments), search_greedily(*arguments))


@pytest.mark.parametrize("device", DEVICES)
@torch.no_grad()
def test_a_graph_is_captured_once_and_serves_other_batches_and_weights(device, monkeypatch):
    monkeypatch.setattr(graphs, "SHAPES", ((4, 5), (3, 30)))
    network, search, captures = make_random_network().to(device), Search(max_length_ratio=1, max_length_offset=2), []

    def capture_step(step):
        captures.append(step)
        return graphs.capture_graph(step) if device == "cuda" else step

    graphed = graphs.GraphedSearch(network, (0, 1), search, capture_step)
    for count in 20, 0, 7:
        rows = make_random_rows(20)[np.arange(count)]
        assert list(graphed.translate(rows)) == list(search.translate(network, rows, (0, 1)))
        network.embedding.copy_(network.embedding.roll(1, 0))
    assert len(captures) == 2


def test_onednn_gives_the_same_loss_and_gradients_as_torchs_own_products(monkeypatch):
    monkeypatch.setattr(products, "_onednn_is_quicker", torch.backends.mkldnn.is_available)
    network, results = make_random_network(), []
    target = make_random_rows(9)
    output_ids = network.get_output_ids(1).numpy()
    batch = Batch(None, make_random_rows(9), RaggedArray(output_ids[target.tokens % len(output_ids)], target.lengths))
    for context in nullcontext(), products.set_training_precision(torch.device("cpu"), torch.float32):
        with context:
            loss = compute_batch_loss(network, batch, (0, 1), 0.1)
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


@torch.no_grad()
def test_a_fixed_shape_step_reads_nothing_on_the_host():
    # Meta tensors have no values, so any read would raise.
    network, meta = make_random_network(), torch.device("meta")
    ids = network.get_output_ids(1)
    network.to(meta).get_output_ids = lambda language: ids.to(meta)
    cache = FixedCache(torch.empty(3, 5, 16, device=meta), torch.empty(3, 1, 5, device=meta), CONFIG.decoder_layers, 9)
    search = GreedySearch(network, 1, cache, torch.empty(3, dtype=torch.long, device=meta), 9)
    search.advance()
    assert search.result.shape == (3, 9)


@pytest.mark.parametrize("device", DEVICES)
def test_beam_search_is_the_same_alone_or_in_a_batch_and_beats_greedy(device):
    network, rows, search = (
        make_random_network(),
        make_random_rows(20, max_length=8),
        Search(beam=4, max_length_ratio=1, max_length_offset=3),
    )
    device_network = copy.deepcopy(network).to(device)
    batched = list(search.translate(device_network, rows, (0, 1)))
    assert batched == [
        next(iter(search.translate(device_network, RaggedArray.from_lists([row]), (0, 1)))) for row in rows
    ]

    def compute_score(source, output):
        columns = torch.searchsorted(network.get_output_ids(1), torch.tensor([*output, EOS]))
        return float(compute_uncached_log_probs(network, source, output).gather(1, columns[:, None]).mean())

    assert sum(map(compute_score, rows, batched)) > sum(
        map(compute_score, rows, replace(search, beam=1).translate(device_network, rows, (0, 1)))
    )


def test_a_penalty_steers_the_beam_to_the_best_hypothesis_that_remains():
    # Two tokens at most, and a beam that holds every prefix, so that all the hypotheses can be scored by hand.
    network, rows = make_random_network(), make_random_rows(12, max_length=8)
    search, ids = Search(beam=81, max_length_ratio=0, max_length_offset=2), network.get_output_ids(1)

    def compute_penalty(sources, outputs):
        """The penalty depends on the source, so pairing a hypothesis with the wrong row changes it."""
        return np.array([3.0 * (source[0] not in output) for source, output in zip(sources, outputs, strict=True)])

    def compute_score(source, output):
        columns = torch.searchsorted(ids, torch.tensor([*output, EOS]))
        total = float(compute_uncached_log_probs(network, source, output).gather(1, columns[:, None]).sum())
        return (total - compute_penalty([source], [output])[0]) / len(columns)

    unpenalised, penalised = (
        list(replace(search, penalty=penalty_function).translate(network, rows, (0, 1)))
        for penalty_function in (None, compute_penalty)
    )
    assert compute_penalty(rows, penalised).sum() < compute_penalty(rows, unpenalised).sum()
    hypotheses = [list(tokens) for length in (1, 2) for tokens in product(ids[1:].tolist(), repeat=length)]
    assert penalised == [max(hypotheses, key=partial(compute_score, source)) for source in rows]


def test_block_top_equals_topk():
    scores = torch.randn(7, 3001)
    scores[0, -1] = 9
    assert all(map(torch.equal, _select_top_k(scores, 5), scores.topk(5)))


@pytest.mark.parametrize("beam", [1, 20])
def test_output_is_limited_to_the_languages_tokens(beam):
    network = make_random_network()
    network.writable[1, 6:] = False
    assert set(Search(beam=beam).translate(network, make_random_rows(10), (0, 1)).tokens) <= {3, 4, 5}


def test_just_the_intended_layers_are_shared():
    network, batch = make_random_network(), Batch(None, make_random_rows(4), make_random_rows(4, seed=1))
    used = {}
    for language_indices in product((0, 1), repeat=2):
        network.zero_grad()
        compute_batch_loss(network, batch, language_indices, 0).backward()
        used[language_indices] = {name for name, parameter in network.named_parameters() if parameter.grad is not None}

    def get_layer_names(names):
        return {".".join(name.split(".")[:3]) for name in names}

    assert get_layer_names(used[0, 0] ^ used[1, 0]) == {"encoder.layers.0"}
    assert get_layer_names(used[0, 0] ^ used[0, 1]) == {"decoder.layers.3"}
    assert not get_layer_names(used[0, 0] & used[1, 1]) & {"encoder.layers.0", "decoder.layers.3"}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("max_length", [6, 30])
def test_hand_written_gradients_equal_torchs(device, max_length):
    # In float64, attention goes through torch's own kernel.
    network, batch = (
        make_random_network(),
        Batch(None, make_random_rows(5, max_length), make_random_rows(5, max_length, seed=1)),
    )
    reference, network = copy.deepcopy(network).double(), network.to(device)
    for model in network, reference:
        compute_batch_loss(model, batch, (0, 1), 0.1).backward()
    for actual, expected in zip(network.parameters(), reference.parameters(), strict=True):
        if expected.grad is not None:
            torch.testing.assert_close(actual.grad.cpu(), expected.grad.float(), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_chunked_loss_equals_torchs(smoothing):
    torch.manual_seed(0)
    states, weight = torch.randn(700, 8, requires_grad=True), torch.randn(3000, 8, requires_grad=True)
    columns = torch.randint(3000, (700,))
    actual = compute_cross_entropy(states, OutputProjection(torch.arange(3000) * 2, weight), columns * 2, smoothing)
    expected = F.cross_entropy(states @ weight.t(), columns, reduction="sum", label_smoothing=smoothing)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(3 * loss, (states, weight)) for loss in (actual, expected)), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("device", DEVICES)
def test_bf16_gives_nearly_the_same_loss_and_gradient(device):
    network, batch = make_random_network().to(device), Batch(None, make_random_rows(9), make_random_rows(9, seed=1))
    results = []
    for use_bf16 in False, True:
        with torch.autocast(device, torch.bfloat16, enabled=use_bf16):
            loss = compute_batch_loss(network, batch, (0, 1), 0.1)
        results.append((loss.item(), torch.autograd.grad(loss, network.embedding)[0].flatten()))
    assert results[1][0] == pytest.approx(results[0][0], rel=0.02)
    assert F.cosine_similarity(results[0][1], results[1][1], 0) > 0.98


def test_dropout_drops_its_fraction_and_keeps_the_mean():
    torch.manual_seed(0)
    result = add_with_dropout(torch.zeros(1000, 100), torch.ones(1000, 100), 0.3)
    assert (result == 0).float().mean(0).sub(0.3).abs().max() < 0.06
    assert result.mean() == pytest.approx(1, abs=0.01)


def test_muon_equalises_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise_matrices(torch.randn(2, 64, 16) * torch.logspace(0, 1, 16)))
    assert values.min() > 0.6 and values.max() < 1.3
    assert not orthogonalise_matrices(torch.zeros(1, 8, 4)).any()
