"""What running a model changes besides its gradients, and putting that back."""

import contextlib
import random
from collections.abc import Iterable, Iterator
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
        self.values = [None if tensor is None else tensor.detach().clone() for tensor in self.tensors]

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


class RandomState:
    """PyTorch's, for the CPU and the device, and Python's and NumPy's."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.backend = None if device.type in ("cpu", "meta") else torch.get_device_module(device)
        self.of_torch = [torch.get_rng_state(), *([self.backend.get_rng_state(device)] if self.backend else [])]
        self.of_python = random.getstate()
        self.of_numpy: Any = np.random.get_state()

    def restore(self) -> None:
        torch.set_rng_state(self.of_torch[0])
        if self.backend:
            self.backend.set_rng_state(self.of_torch[1], self.device)
        random.setstate(self.of_python)
        np.random.set_state(self.of_numpy)

    def has_moved(self) -> bool:
        now = RandomState(self.device)
        return not (
            all(map(torch.equal, self.of_torch, now.of_torch))
            and self.of_python == now.of_python
            and all(map(np.array_equal, self.of_numpy, now.of_numpy))
        )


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
