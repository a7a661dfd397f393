"""Fits your own PyTorch model's training step to the hardware, and keeps the experiment the same.

step = snug.torch.adapt(model, optimizer, loss_fn, example=(x, y), memory="2G")
for x, y in DataLoader(data, batch_size=512, **step.plan.loader_options):
    loss = step(x, y)
"""

import os
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"snug.torch needs PyTorch ({error}); pip install torch", name=error.name) from None

from snug._errors import BadInputError
from snug._handle import log
from snug.torch._needs import Request
from snug.torch._planner import Plan, Planner
from snug.torch._step import Step
from snug.torch._task import LossFunction, as_batch

__all__ = ["Plan", "Step", "adapt", "plan"]


def plan(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_fn: LossFunction,
    example: Any,
    *,
    memory: str | int | None = None,
    machine: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
    micro_batch: int | None = None,
    recompute: bool | None = None,
    num_workers: int | None = None,
    memory_fraction: float | None = None,
    batch_dim: int = 0,
    loss_couples_rows: bool = False,
) -> Plan:
    """Says how a training step would run, here or on another `machine`, by running a few of the example's rows.

    `example` is one whole batch, (x, y), and `loss_fn(output, y)` gives its mean loss. `memory` is the budget for the
    weights, gradients, optimiser state and activations. No weight, buffer, optimiser state or random state changes.
    Raises DoesNotFitError if no split fits.
    """
    settings: dict[str, object] = {
        "memory": memory,
        "machine": machine,
        "device": device,
        "precision": precision,
        "micro_batch": micro_batch,
        "recompute": recompute,
        "num_workers": num_workers,
        "memory_fraction": memory_fraction,
    }
    request = Request(model, optimizer, loss_fn, batch_dim, loss_couples_rows, settings)
    request.check()
    made = Planner(request).plan(as_batch(example))
    for notice in made.notices:
        log.warning("%s", notice)
    return made


def adapt(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_fn: LossFunction,
    example: Any,
    *,
    clip_norm: float | None = None,
    scheduler: torch.optim.lr_scheduler.LRScheduler | None = None,
    batch_dim: int = 0,
    loss_couples_rows: bool = False,
    **settings: Any,
) -> Step:
    """Plans as `plan` does, moves the model to the plan's device, and returns a step to call with each batch.

    It takes `plan`'s keywords, but for `machine`. `clip_norm` limits the norm of the whole batch's gradient, and
    `scheduler` is stepped after each batch.
    """
    if settings.get("machine") is not None:
        raise BadInputError("adapt() trains on this machine; only plan() takes another")
    if unknown := sorted(set(settings) - set(plan.__kwdefaults__ or {})):
        known = ", ".join(["clip_norm", "scheduler", *(key for key in plan.__kwdefaults__ or {} if key != "machine")])
        raise TypeError(f"adapt() does not take {unknown[0]}; its keywords are {known}")
    if clip_norm is not None and not clip_norm > 0:
        raise BadInputError(f"clip_norm must be above 0, not {clip_norm}")
    if isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
        raise BadInputError("ReduceLROnPlateau needs a validation score, so leave it out here and step it yourself")
    request = Request(model, optimizer, loss_fn, batch_dim, loss_couples_rows, settings)
    request.check()
    if request.device.type == "meta":
        raise BadInputError("the model is on the meta device, where it can be planned but not trained")
    return Step(request, as_batch(example), clip_norm, scheduler)
