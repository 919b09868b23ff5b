"""Numba kernels for the pointer network's decoder, which the search calls to score each hypothesis."""

from typing import NamedTuple

import numpy as np

from anchored_nmt.compilation import compile_kernel

DECODER_INPUT, MOVE_QUERY, MOVE_KEY, OPTION_QUERY = range(4)  # The projections of a source word's encoder state.
MASKED_LOGIT = -1e4  # The logit of a disallowed step.
_HALF = np.float32(0.5)


class PointerInputs(NamedTuple):
    """The decoder's weights and the encoded sentences. If `weight` is 0, the other fields are ignored."""

    weight: float
    cell: np.ndarray  # [width + memory, 4 * memory]: the LSTM weights, with gates in torch's order.
    bias: np.ndarray  # [4 * memory]
    output: np.ndarray  # [memory, width]
    source: np.ndarray  # [tokens, 4, width]
    vectors: np.ndarray  # [options, width]
    priors: np.ndarray  # [options]: added to each option's logit.
    jumps: np.ndarray  # [2 * distortion_limit + 1]: a bias by distance from the end of the last span.
    skips: np.ndarray  # [distortion_limit + 1]: a bias by distance from the first uncovered word.

    @classmethod
    def create_empty(cls) -> "PointerInputs":
        vector, matrix, cube = (np.zeros((0,) * rank, np.float32) for rank in (1, 2, 3))
        return cls(0.0, matrix, vector, matrix, cube, matrix, vector, vector, vector)


@compile_kernel(inline="always", fastmath=True)
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, which unlike `np.tanh` can be vectorised. The error is under 0.0001."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    y = x * x
    numerator = np.float32(135135) + y * (np.float32(17325) + y * (np.float32(378) + y))
    return x * numerator / (np.float32(135135) + y * (np.float32(62370) + y * (np.float32(3150) + y * np.float32(28))))


@compile_kernel(inline="always", fastmath=True)
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@compile_kernel(fastmath=True, _nrt=False)
def _add_product(total: np.ndarray, x: np.ndarray, matrix: np.ndarray) -> None:
    """Add `x @ matrix` to `total`, four rows at a time, so `len(x)` must be a multiple of four."""
    for i in range(0, len(x), 4):
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        for j in range(len(total)):
            total[j] += a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]


@compile_kernel(fastmath=True, error_model="numpy", _nrt=False)
def _step_lstm(gates: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """`old` and `new` are [2, size]: the hidden state and the cell state."""
    size = len(gates) // 4
    for j in range(size):
        new[1, j] = _sigmoid(gates[size + j]) * old[1, j] + _sigmoid(gates[j]) * _tanh(gates[2 * size + j])
    for j in range(size):
        new[0, j] = _sigmoid(gates[3 * size + j]) * _tanh(new[1, j])


@compile_kernel(nogil=True)
def run_lstm(gates: np.ndarray, recurrent: np.ndarray, order: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return [tokens, size] from the input projections `gates`, visited in `order` and reset where `is_start`."""
    outputs, memory = np.empty((len(gates), len(recurrent)), np.float32), np.zeros((2, 2, len(recurrent)), np.float32)
    for step, token in enumerate(order):
        old, new = memory[step % 2], memory[1 - step % 2]
        if is_start[step]:
            old[:] = 0
        _add_product(gates[token], old[0], recurrent)
        _step_lstm(gates[token], old, new)
        for j in range(len(recurrent)):
            outputs[token, j] = new[0, j]
    return outputs


@compile_kernel(fastmath=True, _nrt=False)
def advance_decoder(
    inputs: PointerInputs, option: int, source_index: int, old: np.ndarray, new: np.ndarray, workspace: np.ndarray
) -> None:
    """Feed `option` and the token at `source_index` (each -1 for none). Write the state to `workspace[0]`."""
    size, width = inputs.output.shape
    x, gates = workspace[1, : width + size], workspace[2, : 4 * size]
    for j in range(width):
        x[j] = (inputs.vectors[option, j] if option >= 0 else 0) + (
            inputs.source[source_index, DECODER_INPUT, j] if source_index >= 0 else 0
        )
    for j in range(size):
        x[width + j] = old[0, j]
    for j in range(4 * size):
        gates[j] = inputs.bias[j]
    _add_product(gates, x, inputs.cell)
    _step_lstm(gates, old, new)
    project_state(inputs, new, workspace)


@compile_kernel(fastmath=True, _nrt=False)
def project_state(inputs: PointerInputs, memory: np.ndarray, workspace: np.ndarray) -> None:
    """Write the decoder's state for the LSTM state `memory` to `workspace[0]`."""
    state = workspace[0, : inputs.output.shape[1]]
    for j in range(len(state)):
        state[j] = 0
    _add_product(state, memory[0], inputs.output)


@compile_kernel(fastmath=True, error_model="numpy", _nrt=False)
def _compute_query(state: np.ndarray, source: np.ndarray, query: np.ndarray) -> None:
    for j in range(len(source)):
        query[j] = _tanh(state[j] + source[j])


@compile_kernel(fastmath=True, _nrt=False)
def _dot(query: np.ndarray, vector: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(vector)):
        total += query[j] * vector[j]
    return total


@compile_kernel(fastmath=True, _nrt=False)
def _log_softmax(logits: np.ndarray) -> None:
    best, total = logits[0], 0.0
    for logit in logits:
        best = max(best, logit)
    for logit in logits:
        if logit > best - 12:
            total += np.exp(logit - best)
    best += np.log(total)
    for j in range(len(logits)):
        logits[j] -= best


@compile_kernel(_nrt=False)
def compute_move_log_probs(
    inputs: PointerInputs,
    gap: int,
    end: int,
    starts: int,
    fillers: np.ndarray,
    workspace: np.ndarray,
    result: np.ndarray,
) -> None:
    """Write to `result` the log-probability of each start position (a bit of `starts`, from `gap`) and filler."""
    distortion_limit = len(inputs.skips) - 1
    _compute_query(workspace[0], inputs.source[gap, MOVE_QUERY], workspace[1])
    for skip in range(distortion_limit + 1):
        result[skip] = MASKED_LOGIT
        if starts >> skip & 1:
            jump = inputs.jumps[min(max(gap + skip - end, -distortion_limit), distortion_limit) + distortion_limit]
            result[skip] = _dot(workspace[1], inputs.source[gap + skip, MOVE_KEY]) + inputs.skips[skip] + jump
    for index, filler in enumerate(fillers):
        result[distortion_limit + 1 + index] = _dot(workspace[1], inputs.vectors[filler]) + inputs.priors[filler]
    _log_softmax(result[: distortion_limit + 1 + len(fillers)])


@compile_kernel(_nrt=False)
def compute_option_log_probs(
    inputs: PointerInputs, start: int, options: np.ndarray, workspace: np.ndarray, result: np.ndarray
) -> None:
    """Write to `result` the log-probabilities of `options`, which are those of all spans that begin at `start`."""
    _compute_query(workspace[0], inputs.source[start, OPTION_QUERY], workspace[1])
    for index, option in enumerate(options):
        result[index] = _dot(workspace[1], inputs.vectors[option]) + inputs.priors[option]
    _log_softmax(result[: len(options)])
