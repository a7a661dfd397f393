"""Runs a model on a few rows of its example, and leaves no trace of having done so."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from snug._errors import BadInputError
from snug.torch._batches import map_tensors, tensors_in
from snug.torch._growth import Traces
from snug.torch._state import RandomState, Slot, Source, gradients_set_aside, modules_kept, random_sources, slots_of
from snug.torch._task import Batch, Task, autocasting
from snug.torch._tracing import Tracer, storage_of

FEW_ROWS, MORE_ROWS = 3, 12
CHEAP_BYTES = 8 << 20


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has an exception of its own."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "_alloc_failed")
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def check_loss(loss: Any) -> None:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        given = f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
        raise BadInputError(f"loss_fn must give the batch's mean loss as one number in a tensor, and it gave {given}")
    if not loss.requires_grad:
        raise BadInputError("the loss depends on no weight that requires a gradient, so there is nothing to train")


@dataclass
class Prober:
    task: Task
    example: Batch
    rows: int
    precision: str = "fp32"
    # What its runs have seen.
    drawn_from: set[Source] = field(default_factory=set)
    writes_inputs: bool = False
    changing: dict[Slot, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sources = random_sources(self.task.device)

    def first_rows(self, count: int) -> list[int]:
        """In order, with repeats if the example is shorter."""
        return sorted(row % self.rows for row in range(count))

    @contextlib.contextmanager
    def trial(self) -> Iterator[Tracer]:
        """Whatever runs inside changes no weight, gradient, buffer, attribute or random state."""
        modules, tracer, random_state = self.task.modules, Tracer(), RandomState(self.sources)
        buffers = {slot: slot.get() for slot in slots_of(modules)}
        with contextlib.ExitStack() as stack:
            stack.callback(random_state.restore)
            stack.enter_context(modules_kept(modules))
            stack.enter_context(gradients_set_aside(self.task.weights))
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
            stack.enter_context(torch.autograd.set_detect_anomaly(False))
            stack.enter_context(torch.compiler.set_stance("force_eager"))
            with tracer, tracer.saving_little():
                yield tracer
            self.drawn_from.update(random_state.drawn_from())
            for slot, tensor in buffers.items():
                if slot.get() is not tensor or (tensor is not None and id(storage_of(tensor)) in tracer.changed):
                    self.changing[slot] = None

    def trace(self, compute_loss: Callable[[int], Tensor], count: int) -> Tracer:
        """Of a forward and a backward pass."""
        with self.trial() as tracer, contextlib.ExitStack() as hooks:
            for weight in self.task.weights:
                if weight.requires_grad:
                    hooks.enter_context(weight.register_post_accumulate_grad_hook(tracer.take_gradient))
            with autocasting(self.task.device, self.precision):
                loss = compute_loss(count)
            check_loss(loss)
            loss.backward()
        return tracer

    def traces(self, compute_loss: Callable[[int], Tensor]) -> Traces:
        """Sizes that follow the data, or are rounded up to pages, are measured better on more rows."""
        few = Traces(self.trace(compute_loss, 2), self.trace(compute_loss, FEW_ROWS), FEW_ROWS)
        if few.regular or self.rows < 4 * MORE_ROWS or few.large.kept_bytes > CHEAP_BYTES:
            return few
        return Traces(self.trace(compute_loss, MORE_ROWS * 2 // 3), self.trace(compute_loss, MORE_ROWS), MORE_ROWS)

    def loss_of_first(self, count: int) -> Tensor:
        batch = self.task.copy_rows(self.example, self.first_rows(count))
        inputs = tensors_in(batch[0])
        versions = [tensor._version for tensor in inputs]
        loss = self.task.loss(batch)
        self.writes_inputs = self.writes_inputs or versions != [tensor._version for tensor in inputs]
        return loss

    def output(self, rows: list[int]) -> Any:
        """Copies, each of which requires a gradient if the model's did."""
        with self.trial():
            output = self.task.call(self.task.model, self.task.copy_rows(self.example, rows)[0])
        return map_tensors(cut_off, output)


def as_leaf(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_(tensor.requires_grad)


def cut_off(tensor: Tensor) -> Tensor:
    """A copy, since a view would keep the whole of its base."""
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)
