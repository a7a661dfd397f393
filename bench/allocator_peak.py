"""A step's peak as PyTorch's own allocator saw it, which owes nothing to snug's way of measuring."""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile


def bytes_of(tensors: list[Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def allocator_peak(model: nn.Module, optimizer: torch.optim.Optimizer, step: Callable[[], object]) -> int:
    """Of the weights, gradients, optimiser state and activations, or of all that is on a card. It takes two steps."""
    step()
    optimizer.zero_grad()
    if next(model.parameters()).is_cuda:
        torch.cuda.reset_peak_memory_stats()
        step()
        return torch.cuda.max_memory_allocated()
    state = [each for entry in optimizer.state.values() for each in entry.values() if isinstance(each, Tensor)]
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return bytes_of([*model.parameters(), *model.buffers(), *state]) + max(accumulate(changes))
