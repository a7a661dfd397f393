"""Whether a model or its loss makes one row's gradient depend on the others, so that splitting would change it."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from snug.torch._batches import Layout, map_tensors, parts_of, take, tensors_in, with_parts
from snug.torch._growth import Peak
from snug.torch._probing import Prober, as_leaf
from snug.torch._state import modules_kept
from snug.torch._task import moved

MOST_CHECKED_ROWS, MOST_CHECKING_BYTES = 4096, 16 << 20
MEAN_REDUCTION = 1
DEFAULT_IGNORE_INDICES = (-100, (1 << 64) - 100)  # autograd gives it without its sign


class LossKind(Enum):
    MEAN = auto()  # over its rows
    COUNTED = auto()  # a mean over the targets that it does not ignore, or by their classes' weights
    COUPLED = auto()  # anything else
    UNKNOWN = auto()


@dataclass(frozen=True)
class LossFacts:
    kind: LossKind
    # If the loss can be given the whole batch's outputs, gathered from its parts.
    output_layout: Layout = None
    peak: Peak | None = None


def counted_targets(loss: Tensor) -> float | None:
    """What cross-entropy or NLL divided by, if the loss is just that."""
    node = loss.grad_fn
    if node.name() in ("NllLossBackward0", "NllLoss2DBackward0") and node._saved_reduction == MEAN_REDUCTION:
        return float(node._saved_total_weight)
    return None


def are_close(first: Tensor, second: Tensor) -> bool:
    if not first.is_floating_point():
        return bool(torch.equal(first, second))
    tolerance = max(1e-4, 4 * torch.finfo(first.dtype).eps)
    first, second = (each.detach().float().nan_to_num(1, 1, -1) for each in (first, second))
    return bool((first - second).norm() <= tolerance * first.norm())


def output_layout(of_two: Any, of_three: Any) -> Layout:
    """From the outputs for two rows and for three. Raises ValueError for one that is neither by row nor shared."""
    if parts := parts_of(of_three):
        return {key: output_layout((parts_of(of_two) or {})[key], part) for key, part in parts.items()}
    if isinstance(of_three, Tensor):
        differing = [(dim, *ends) for dim, ends in enumerate(zip(of_two.shape, of_three.shape, strict=True))]
        differing = [each for each in differing if each[1] != each[2]]
        if len(differing) == 1 and differing[0][1:] == (2, 3):
            return differing[0][0]
        if not differing and torch.equal(of_two, of_three):
            return None
    elif of_three is None or (isinstance(of_three, str | int | float | tuple | list | dict) and of_two == of_three):
        return None
    raise ValueError("an output has no rows")


def made_up_output(output: Any, layout: Layout, count: int) -> Any:
    """Mixes of three real rows, which stay in any convex range, as probabilities must."""
    if isinstance(layout, dict):
        parts = parts_of(output) or {}
        return with_parts(output, {key: made_up_output(part, layout[key], count) for key, part in parts.items()})
    if layout is None or not output.is_floating_point():
        return take(output, layout, [row % 3 for row in range(count)])
    shares = torch.randn(count, 3, generator=torch.Generator().manual_seed(0)).mul(3).softmax(1).to(output)
    real = output.detach().movedim(layout, 0)
    mixed = (shares @ real.reshape(3, -1)).clamp(real.min(), real.max()).view(count, *real.shape[1:])
    return mixed.movedim(0, layout).contiguous().requires_grad_(output.requires_grad)


class LossCheck:
    """Compares the loss of many made-up outputs with the losses of their parts."""

    def __init__(self, prober: Prober, output: Any, layout: Layout) -> None:
        self.prober, self.output, self.layout = prober, output, layout
        self.held: Any = None

    def targets(self, count: int) -> Any:
        task, y = self.prober.task, map_tensors(Tensor.detach, self.prober.example[1])
        return moved(take(y, task.layout[1], self.prober.first_rows(count)), task.device)

    def loss_of_first(self, count: int) -> Tensor:
        rows = [row % 3 for row in range(count)]
        output = map_tensors(as_leaf, self.output)
        whole = take(output, self.layout, rows)
        loss = self.prober.task.loss_fn(map_tensors(Tensor.clone, whole), self.targets(count))
        self.held = whole  # as a step holds the outputs through the loss's backward pass
        return loss

    def kind(self, count: int) -> LossKind:
        task, y = self.prober.task, self.targets(count)
        output = made_up_output(self.output, self.layout, count)
        leaves = [tensor for tensor in tensors_in(output) if tensor.requires_grad]

        def loss_of(rows: slice) -> Tensor:
            some = map_tensors(Tensor.clone, (take(output, self.layout, rows), take(y, task.layout[1], rows)))
            return task.loss_fn(*some)

        def outcome(loss: Tensor) -> list[Tensor]:
            return [loss, *torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)]

        def agrees(shares: list[float]) -> bool:
            mean = sum(loss * (share / sum(shares)) for loss, share in zip(parts, shares, strict=True) if share)
            return sum(shares) > 0 and all(map(are_close, expected, outcome(mean)))

        whole = loss_of(slice(None))
        expected, ends = outcome(whole), sorted({0, max(2, count // 7), max(2, count // 2), count})
        try:
            parts = [loss_of(slice(*pair)) for pair in pairwise(ends)]
        except (RuntimeError, IndexError, ValueError):  # as when the targets point at other rows
            return LossKind.COUPLED
        is_mean = agrees([stop - start for start, stop in pairwise(ends)]) and not may_ignore(task.loss_fn, whole)
        if counted_targets(whole) is None:
            return LossKind.MEAN if is_mean else LossKind.COUPLED
        if not agrees([counted_targets(loss) or 0 for loss in parts]):
            return LossKind.COUPLED
        return LossKind.MEAN if is_mean else LossKind.COUNTED


def nodes_under(loss: Tensor) -> set[Any]:
    """Of its graph."""
    found, waiting = set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in found:
            found.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return found


def may_ignore(loss_fn: Any, loss: Tensor) -> bool:
    """Whether any of its terms was told to ignore a class, of which the example may have none."""
    indices = [getattr(node, "_saved_ignore_index", None) for node in nodes_under(loss)]
    indices.append(getattr(loss_fn, "ignore_index", None))
    return any(isinstance(index, int) and index not in DEFAULT_IGNORE_INDICES for index in indices)


def check_by_outputs(prober: Prober) -> LossFacts:
    output = prober.output(prober.first_rows(3))
    layout = output_layout(prober.output(prober.first_rows(2)), output)
    check = LossCheck(prober, output, layout)
    peak = prober.traces(check.loss_of_first).peaks()[1]
    count = max(5, min(prober.rows, MOST_CHECKED_ROWS))
    while count >= 10 and peak(count) > MOST_CHECKING_BYTES:
        count //= 2
    with prober.trial() as tracer:
        tracer.keeps_all = True
        return LossFacts(check.kind(count), layout, peak)


def check_with_model(prober: Prober) -> LossFacts:
    """For a loss that the model computes in part. Random draws would hide the answer."""
    losses, counts, rows = [], [], prober.first_rows(5)
    for some in (rows, rows[:2], rows[2:]):
        with prober.trial():
            loss = prober.task.loss(prober.task.copy_rows(prober.example, some))
            losses.append(loss.detach())
            counts.append(counted_targets(loss))
    whole, first, second = losses
    if prober.drawn_from:
        return LossFacts(LossKind.UNKNOWN if None in counts else LossKind.COUNTED)
    if are_close(whole, 0.4 * first + 0.6 * second):
        return LossFacts(LossKind.MEAN)
    sums = [loss.nan_to_num() * count for loss, count in zip(losses, counts, strict=True) if count is not None]
    return LossFacts(LossKind.COUNTED if sums[2:] and are_close(sums[0], sums[1] + sums[2]) else LossKind.COUPLED)


def examine_loss(prober: Prober) -> LossFacts:
    """The user's code may fail in any way on these unusual inputs, and then the next check is tried."""
    for check in (check_by_outputs, check_with_model):
        try:
            return check(prober)
        except Exception:
            continue
    return LossFacts(LossKind.UNKNOWN)


def mixes_rows(prober: Prober) -> bool:
    """Whether the first row's output depends on its neighbours. Both runs make the same random draws."""
    try:
        recurrent = [module for module in prober.task.modules if isinstance(module, nn.RNNBase)]
        with modules_kept(recurrent):
            for module in recurrent:  # on a packed batch, a row's dropout would move with the others' lengths
                module.training = False
            beside_others, beside_itself = prober.output(prober.first_rows(3)), prober.output([0, 0, 0])
            of_two = prober.output(prober.first_rows(2))
        for two, one, other in zip(*map(tensors_in, (of_two, beside_others, beside_itself)), strict=True):
            dims = [dim for dim in range(one.ndim) if (two.shape[dim], one.shape[dim]) == (2, 3)]
            if dims and one.shape == other.shape and not are_close(one.select(dims[0], 0), other.select(dims[0], 0)):
                return True
    except Exception:
        return False
    return False


def uses_batch_statistics(module: nn.Module) -> bool:
    return isinstance(module, _BatchNorm) and (module.training or module.running_mean is None)


def examine_model(prober: Prober) -> str:
    """Why splitting would change what the model computes; empty if it would not."""
    modules = prober.task.modules
    if norms := [name for module, name in modules.items() if uses_batch_statistics(module)]:
        others = f" and {len(norms) - 1} more" if norms[1:] else ""
        return f'batch norm ("{norms[0]:.60}"{others}) takes its statistics from the rows that it sees together'
    for module, name in modules.items():
        if getattr(module, "scale_grad_by_freq", False) is True and module.weight.requires_grad:
            return f'the embedding "{name:.60}" scales its gradients by the counts in the rows that it sees together'
    if mixes_rows(prober):
        return "the model's output for a row depends on the other rows"
    for module, name in prober.changing:
        return f'the model updates its buffer "{".".join(filter(None, [modules[module], name])):.60}" at each call'
    return ""
