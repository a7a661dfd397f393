"""What running a model changes besides its gradients, and putting that back."""

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class Slot(NamedTuple):
    """Where a module keeps one of its buffers."""

    module: nn.Module
    name: str

    def get(self) -> Tensor:
        return self.module._buffers[self.name]

    def put(self, tensor: Tensor) -> None:
        self.module._buffers[self.name] = tensor


def slots_of(modules: Iterable[nn.Module]) -> list[Slot]:
    return [Slot(module, name) for module in modules for name, _ in module._buffers.items()]


class SavedBuffers:
    def __init__(self, slots: list[Slot]) -> None:
        self.slots = slots
        self.tensors = [slot.get() for slot in slots]
        self.values = [None if tensor is None else tensor.data.clone() for tensor in self.tensors]

    def restore(self) -> None:
        for slot, tensor, value in zip(self.slots, self.tensors, self.values, strict=True):
            slot.put(tensor)
            if tensor is not None:
                tensor.data.copy_(value)

    @contextlib.contextmanager
    def standing_in(self) -> Iterator[None]:
        """Meanwhile the modules have copies of the saved values, and so whatever they write is dropped."""
        current = [slot.get() for slot in self.slots]
        for slot, value in zip(self.slots, self.values, strict=True):
            slot.put(None if value is None else value.clone())
        try:
            yield
        finally:
            for slot, tensor in zip(self.slots, current, strict=True):
                slot.put(tensor)


class Source(NamedTuple):
    """Of random numbers."""

    get: Callable[[], Any]
    put: Callable[[Any], object]


def random_sources(device: torch.device) -> list[Source]:
    """Python's, NumPy's, and PyTorch's for the CPU and the device."""
    sources = [
        Source(random.getstate, random.setstate),
        Source(np.random.get_state, np.random.set_state),
        Source(torch.get_rng_state, torch.set_rng_state),
    ]
    if device.type not in ("cpu", "meta"):
        backend = torch.get_device_module(device)
        sources.append(Source(partial(backend.get_rng_state, device), partial(backend.set_rng_state, device=device)))
    return sources


def are_equal(state: Any, other: Any) -> bool:
    return bool(torch.equal(state, other)) if isinstance(state, Tensor) else all(map(np.array_equal, state, other))


class RandomState:
    def __init__(self, sources: Iterable[Source]) -> None:
        self.states = [(source, source.get()) for source in sources]

    def restore(self) -> None:
        for source, state in self.states:
            source.put(state)

    def drawn_from(self) -> list[Source]:
        return [source for source, state in self.states if not are_equal(state, source.get())]


@contextlib.contextmanager
def modules_kept(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Undoes any assignment to their attributes, parameters and buffers."""
    tables = [table for module in modules for table in (vars(module), module._parameters, module._buffers)]
    saved = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    try:
        yield
    finally:
        for table, entries in saved:
            table.clear()
            table.update(entries)


@contextlib.contextmanager
def gradients_set_aside(weights: list[Tensor]) -> Iterator[None]:
    """With the hooks that follow a gradient, which may step an optimiser."""
    saved = [(weight, weight.data, weight.grad, dict(weight._post_accumulate_grad_hooks or {})) for weight in weights]
    for weight, _, _, hooks in saved:
        weight.grad = None
        if hooks:
            weight._post_accumulate_grad_hooks.clear()
    try:
        yield
    finally:
        for weight, data, gradient, hooks in saved:
            weight.data, weight.grad = data, gradient
            if hooks:
                weight._post_accumulate_grad_hooks.update(hooks)
