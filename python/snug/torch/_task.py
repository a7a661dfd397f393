"""A model and its loss, with what has been found out about how they are called."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from snug._errors import BadInputError
from snug.torch._batches import Layout, arrays_in, has_rows, layout_of, map_tensors, take

Batch = tuple[Any, Any]
LossFunction = Callable[[Any, Any], Tensor]
Passing = Literal["whole", "positional", "keywords"]
NARROW_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def as_batch(items: Any) -> Batch:
    """Several inputs may come before the target."""
    if not isinstance(items, tuple | list) or len(items) < 2:
        raise BadInputError("a batch is (x, y), where x may be a tuple or a dict, and y may be None")
    return (items[0], items[1]) if len(items) == 2 else (tuple(items[:-1]), items[-1])


def unwrapped(model: nn.Module) -> nn.Module:
    """Without DDP or torch.compile."""
    if isinstance(model, DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model._orig_mod) if "_orig_mod" in model._modules else model


def weights_of(model: nn.Module, optimizer: torch.optim.Optimizer, loss_fn: LossFunction) -> list[Tensor]:
    """Each once, though layers share it."""
    of_loss = loss_fn.parameters() if isinstance(loss_fn, nn.Module) else []
    optimised = (weight for group in optimizer.param_groups for weight in group["params"])
    return list(dict.fromkeys([*model.parameters(), *of_loss, *optimised]))


def autocasting(device: torch.device, precision: str) -> contextlib.AbstractContextManager[Any]:
    if precision in NARROW_TYPES:
        return torch.autocast(device.type, NARROW_TYPES[precision])
    return contextlib.nullcontext()


def moved(value: Any, device: torch.device) -> Any:
    return map_tensors(lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"), value)


@dataclass(frozen=True)
class Task:
    model: nn.Module  # unwrapped
    loss_fn: LossFunction
    weights: list[Tensor]
    device: torch.device
    layout: Layout  # of a batch
    passing: Passing  # of its x

    @property
    def modules(self) -> dict[nn.Module, str]:
        """The model's and the loss's, with their names."""
        of_loss = self.loss_fn.named_modules(prefix="loss_fn") if isinstance(self.loss_fn, nn.Module) else []
        return {module: name for name, module in [*of_loss, *self.model.named_modules()]}

    def call(self, model: nn.Module, x: Any) -> Any:
        if self.passing == "whole":
            return model(x)
        return model(*x) if self.passing == "positional" else model(**x)

    def loss(self, batch: Batch) -> Tensor:
        return self.loss_fn(self.call(self.model, batch[0]), batch[1])

    def copy_rows(self, batch: Batch, rows: list[int]) -> Batch:
        """On the model's device, and cut off from any graph."""
        return moved(take(map_tensors(Tensor.detach, batch), self.layout, rows), self.device)


def ways_to_pass(model: nn.Module, x: Any) -> list[Passing]:
    """The likeliest first."""
    if not isinstance(x, tuple | list | Mapping):
        return ["whole"]
    spread: Passing = "keywords" if isinstance(x, Mapping) else "positional"
    try:
        signature = inspect.signature(model.forward)
    except (TypeError, ValueError):
        return [spread, "whole"]
    try:
        signature.bind(**x) if isinstance(x, Mapping) else signature.bind(*x)
    except TypeError:
        return ["whole", spread]
    return [spread, "whole"]


def likely_rows(batch: Batch, batch_dim: int) -> list[int]:
    """The counts of rows that the batch might have, the likeliest first."""
    of_x, of_y = ([array.shape for array in arrays_in(part) if array.ndim] for part in batch)
    counts = [shape[batch_dim] for shape in of_x[:1] + of_y + of_x if len(shape) > batch_dim]
    counts += [shape[0] for shape in of_y] + [len(part) for part in batch[::-1] if isinstance(part, list)]
    return list(dict.fromkeys(count for count in counts if count > 0))


def likely_layouts(batch: Batch, batch_dim: int) -> Iterator[tuple[int, Layout]]:
    """Each with its count of rows. A shared mask or table may be as long as the batch by chance."""
    found = []
    for rows in likely_rows(batch, batch_dim):
        for dims in ((batch_dim, 0, 1), (batch_dim,)):
            for shares_squares in (False, True):
                x, y = (layout_of(part, rows, dims, shares_squares) for part in batch)
                if has_rows(x) and (has_rows(y) or not any(a.ndim for a in arrays_in(batch[1]))):
                    if (x, y) not in found:
                        yield rows, {0: x, 1: y}
                    found.append((x, y))
