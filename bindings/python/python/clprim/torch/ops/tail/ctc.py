"""The loss of connectionist temporal classification, which sums over the alignments of a text to frames.

An alignment walks through states: the text's labels, with a blank before, between and after them. Tensors here are
[frames, batch, states], and hold logarithms.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require

Lengths: TypeAlias = Sequence[int] | Tensor

# A state is reached from itself, from the one before, or over a blank from a different label.
STEP = (
    "over = may_skip ? before_last : -INFINITY; most = fmax(fmax(same, last), fmax(over, -1e30));"
    "emitted + (is_start ? 0 : most + log(exp(same - most) + exp(last - most) + exp(over - most)))"
)


class Lattice(NamedTuple):
    labels: Tensor
    emitted: Tensor
    is_start: Tensor
    is_end: Tensor
    frames: Tensor
    states: Tensor


def _lattice(x: Tensor, targets: Tensor, frames: Lengths, lengths: Lengths, blank: int) -> Lattice:
    frames, lengths = (sizes.tolist() if isinstance(sizes, Tensor) else sizes for sizes in (frames, lengths))
    require(x.dim() == 3 and x.numel() and x.dtype in (torch.float32, torch.float64), "it takes f32 or f64 frames")
    require(len(frames) == len(lengths) == x.shape[1] and 0 <= blank < x.shape[2], "the lengths or blank do not fit")
    require(min(*frames, *lengths) >= 0 and max(frames) <= len(x), "a length is out of range")
    longest, is_joined = max(lengths), targets.dim() == 1
    is_padded = targets.dim() == 2 and len(targets) == len(lengths) and targets.shape[1] >= longest
    require(len(targets) == sum(lengths) if is_joined else is_padded, "the targets do not fit")
    frame_counts, label_counts = torch.tensor([frames, lengths], device=x.device)[..., None]

    is_label = torch.arange(longest, device=x.device) < label_counts
    targets = targets.to(x.device, torch.int64)
    labels = targets.new_full((len(lengths), 2 * longest + 1), blank)
    texts = labels[:, 1::2]
    texts.copy_(texts.masked_scatter(is_label, targets) if is_joined else targets[:, :longest].where(is_label, texts))

    states = 2 * label_counts + 1
    is_outside, is_start, is_end = compute(
        "is_outside = index(0) >= frames || index(2) >= states; !!is_outside; index(0) == 0 && index(2) < 2;"
        "!is_outside && index(0) == frames - 1 && index(2) >= states - 2",
        frames=frame_counts,
        states=states,
        shape=[len(x), *labels.shape],
        dtype=(torch.bool,) * 3,
    )
    emitted = x.gather(2, labels.expand(is_outside.shape)).masked_fill_(is_outside, -math.inf)
    return Lattice(labels, emitted, is_start, is_end, frame_counts, states)


def _walk(labels: Tensor, emitted: Tensor, is_start: Tensor) -> Tensor:
    """The probability of all the walks that reach each state."""
    frames, batch, states = emitted.shape
    # Impossible states stand before the first frame and before the first state.
    reached = emitted.new_full((frames + 1, batch, states + 2), -math.inf)
    may_skip = labels != labels.roll(2, 1)
    for frame, row in enumerate(reached[:-1]):
        earlier = {"same": row[:, 2:], "last": row[:, 1:-1], "before_last": row[:, :-2], "may_skip": may_skip}
        compute(STEP, emitted=emitted[frame], is_start=is_start[frame], out=reached[frame + 1, :, 2:], **earlier)
    return reached[1:, :, 2:]


@kernel("_ctc_loss _ctc_loss.Tensor")
def ctc_loss(
    x: Tensor, targets: Tensor, frames: Lengths, lengths: Lengths, blank: int = 0, _zero_infinity: bool = False
) -> tuple[Tensor, Tensor]:
    lattice = _lattice(x, targets, frames, lengths, blank)
    forward = _walk(lattice.labels, lattice.emitted, lattice.is_start)
    losses = -forward.masked_fill(~lattice.is_end, -math.inf).logsumexp([0, 2])
    has_nothing_to_align = (lattice.frames == 0) & (lattice.states == 1)
    return losses.masked_fill_(has_nothing_to_align[:, 0], 0), forward.transpose(0, 1)


@kernel("_ctc_loss_backward _ctc_loss_backward.Tensor")
def ctc_loss_backward(
    dy: Tensor,
    x: Tensor,
    targets: Tensor,
    frames: Lengths,
    lengths: Lengths,
    losses: Tensor,
    forward: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    lattice, loss = _lattice(x, targets, frames, lengths, blank), losses[:, None]
    backward = _walk(lattice.labels.flip(1), lattice.emitted.flip(0, 2), lattice.is_end.flip(0, 2)).flip(0, 2)
    text = "emitted == -INFINITY ? 0 : exp(forward + backward + loss - emitted)"
    visits = compute(text, forward=forward.transpose(0, 1), backward=backward, loss=loss, emitted=lattice.emitted)
    expected = torch.zeros_like(x).scatter_add_(2, lattice.labels.expand(visits.shape), visits)
    return compute(
        "index(0) >= frames ? 0 : loss == INFINITY ? if_impossible : dy * (exp(x) - expected)",
        frames=lattice.frames,
        loss=loss,
        if_impossible=0.0 if zero_infinity else math.nan,
        dy=dy[:, None],
        x=x,
        expected=expected,
    )
