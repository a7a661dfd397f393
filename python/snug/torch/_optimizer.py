"""What an optimiser takes, found by stepping a copy of it whose tensors have shapes and no values."""

import copy
import inspect
import warnings
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim import LBFGS, Optimizer

from snug.torch._batches import tensors_in
from snug.torch._growth import Traces
from snug.torch._tracing import Tracer, bytes_of


@dataclass(frozen=True)
class OptimizerNeeds:
    state_bytes: int
    update_bytes: int
    is_assumed: bool = False


def needs_closure(optimizer: Optimizer) -> bool:
    closure = inspect.signature(type(optimizer).step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def state_bytes(optimizer: Optimizer) -> int:
    return sum(map(bytes_of, tensors_in(list(optimizer.state.values()))))


def hollow_copy(optimizer: Optimizer, weights: list[Tensor]) -> Optimizer:
    """It has none of the original's hooks, nor the `step` that a scheduler wraps."""
    state = [tensor for tensor in tensors_in(list(optimizer.state.values())) if tensor.ndim]
    stand_ins: dict[int, Any] = {id(tensor): torch.empty_like(tensor, device="meta") for tensor in weights + state}
    for weight in weights:
        if weight.requires_grad:
            stand_ins[id(weight)].requires_grad_().grad = torch.empty_like(weight, device="meta")
    twin = stand_ins[id(optimizer)] = object.__new__(type(optimizer))
    for name, value in vars(optimizer).items():
        if name != "step":
            vars(twin)[name] = OrderedDict() if name.endswith("_hooks") else copy.deepcopy(value, stand_ins)
    return twin


def measure_step(optimizer: Optimizer, weights: list[Tensor], on_cuda: bool) -> OptimizerNeeds:
    twin = hollow_copy(optimizer, weights)
    is_fused = all(group.get("fused") for group in twin.param_groups)
    for group in twin.param_groups:
        group.update({key: False for key in ("fused", "capturable") if key in group})
        if on_cuda and group.get("foreach", False) is None:
            group["foreach"] = True
    for _ in range(2):  # the first makes the state
        with Tracer() as tracer:
            twin.step()
    return OptimizerNeeds(state_bytes(twin), 0 if is_fused else int(Traces(tracer, tracer, 1).peaks()[1](1)))


def measure_optimizer(optimizer: Optimizer, on_cuda: bool) -> OptimizerNeeds:
    """One that cannot step without values is taken to be like Adam."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    sizes = [bytes_of(weight) for weight in weights if weight.requires_grad]
    if isinstance(optimizer, LBFGS):
        return OptimizerNeeds((2 * optimizer.param_groups[0]["history_size"] + 10) * sum(map(bytes_of, weights)), 0)
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            return measure_step(optimizer, weights, on_cuda)
    except Exception:
        return OptimizerNeeds(max(2 * sum(sizes), state_bytes(optimizer)), max(sizes, default=0), is_assumed=True)
