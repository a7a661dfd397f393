"""Measures everything that the planner needs to know of a model, its optimiser and its loss."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from snug._errors import BadInputError, DoesNotFitError
from snug.torch._batches import arrays_in
from snug.torch._coupling import LossFacts, LossKind, examine_loss, examine_model
from snug.torch._growth import Peak, Traces
from snug.torch._probing import Prober, first_line, is_out_of_memory
from snug.torch._recompute import Recomputation
from snug.torch._state import Slot, Source, slots_of
from snug.torch._task import (
    NARROW_TYPES,
    Batch,
    LossFunction,
    Task,
    likely_layouts,
    unwrapped,
    ways_to_pass,
    weights_of,
)
from snug.torch._tracing import bytes_of

COARSENESSES = (1, 0.5, 0.75, 1.5, 2.5)


@dataclass(frozen=True)
class Request:
    """What the user gave, but for the example."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    loss_fn: LossFunction
    batch_dim: int
    loss_couples_rows: bool
    settings: dict[str, object]  # by the names of snug's own

    @property
    def weights(self) -> list[Tensor]:
        return weights_of(self.model, self.optimizer, self.loss_fn)

    @property
    def device(self) -> torch.device:
        return self.weights[0].device

    @property
    def ddp(self) -> DistributedDataParallel | None:
        return next((each for each in self.model.modules() if isinstance(each, DistributedDataParallel)), None)

    @property
    def weight_bytes(self) -> int:
        return sum(map(bytes_of, [*self.weights, *self.model.buffers()]))

    def check(self) -> None:
        """Refuses what cannot be planned."""
        if not isinstance(self.model, nn.Module) or not hasattr(self.optimizer, "param_groups"):
            raise BadInputError("the first two arguments must be a torch.nn.Module and its optimiser")
        if any(isinstance(weight, nn.UninitializedParameter) for weight in self.weights):
            raise BadInputError("the model has lazy layers, which planning would initialise; call it once first")
        if any(type(module).__name__.startswith(("FSDP", "FullySharded")) for module in self.model.modules()):
            raise BadInputError("a sharded model cannot be measured without its other ranks; use DDP")
        devices = sorted({str(weight.device) for weight in self.weights})
        if len(devices) > 1 or self.device.type not in ("cpu", "cuda", "mps", "meta"):
            raise BadInputError(f"the weights must all be on the CPU, or one CUDA or MPS device, and not on {devices}")
        if self.batch_dim < 0:
            raise BadInputError(f"batch_dim must be 0 or more, not {self.batch_dim}")


@dataclass(frozen=True)
class Needs:
    """Of a forward and a backward pass."""

    task: Task
    rows: int
    fewest_rows: int
    gradient_bytes: int
    peaks: dict[tuple[bool, bool], Peak]  # by whether it recomputes, and whether it accumulates
    cast_bytes: int  # for 16-bit copies of the weights, where the peaks lack them
    recomputation: Recomputation
    no_recompute_reason: str
    model_coupling: str
    loss: LossFacts
    changing: list[Slot]
    drawn_from: list[Source]
    writes_inputs: bool


def find_task(request: Request, example: Batch, precision: str) -> tuple[Prober, Traces]:
    """Tries each likely way to take rows from the example and to pass them, until one works."""
    model = unwrapped(request.model)
    failures: list[Exception] = []
    for rows, layout in likely_layouts(example, request.batch_dim):
        for passing in ways_to_pass(model, example[0]):
            task = Task(model, request.loss_fn, request.weights, request.device, layout, passing)
            prober = Prober(task, example, rows, precision)
            try:
                return prober, prober.traces(prober.loss_of_first)
            except BadInputError:
                raise
            except Exception as error:
                if is_out_of_memory(error):
                    raise DoesNotFitError(f"memory ran out on just a few rows ({first_line(error)})") from error
                failures.append(error)
    if failures:
        message = f"the model or its loss failed on a few rows of the example ({first_line(failures[0])})"
        raise BadInputError(message) from failures[0]
    x, y = ([tuple(array.shape) for array in arrays_in(part)] for part in example)
    raise BadInputError(
        f"the example's rows cannot be found: x has tensors of shapes {x}, and y of {y}; "
        "both need a dimension for the rows, so do any flattening inside the model or the loss"
    )


def takes_one_row(prober: Prober) -> bool:
    try:
        with prober.trial():
            prober.loss_of_first(1)
    except Exception:
        return False
    return True


def trace_recomputed(request: Request, prober: Prober, recomputation: Recomputation) -> Traces | str:
    """Or why that cannot be done."""
    if any("_orig_mod" in module._modules or module._compiled_call_impl for module in request.model.modules()):
        return "the model is compiled, and checkpoints would have it compiled again"
    if not recomputation.forwards:
        return "the model has no nn.Sequential, and no block of layers, to checkpoint"
    try:
        with recomputation:
            return prober.traces(prober.loss_of_first)
    except Exception as error:
        return f"the model failed under checkpoints ({first_line(error):.150})"


def choose_recomputation(request: Request, prober: Prober, is_thorough: bool) -> tuple[Recomputation, Traces | str]:
    """Thoroughly, it measures parts of several lengths, and takes those that need least for the whole batch."""
    norms = [module for module in prober.task.modules if isinstance(module, _BatchNorm)]
    slots = dict.fromkeys([*prober.changing, *slots_of(norms)])
    tried: list[tuple[Recomputation, Traces | str]] = []
    for coarseness in COARSENESSES if is_thorough else COARSENESSES[:1]:
        candidate = Recomputation(prober.task.model, slots, coarseness)
        if all(candidate.parts != earlier.parts for earlier, _ in tried):
            tried.append((candidate, trace_recomputed(request, prober, candidate)))
    return min(tried, key=lambda each: math.inf if isinstance(each[1], str) else each[1].peaks()[0](prober.rows))


def gradient_bytes(request: Request, traces: Traces, rows: int) -> int:
    """A weight that these rows left unused may be used by others. DDP keeps a second copy, in its buckets."""
    sparse = traces.large.sparse_weights
    dense_bytes = sum(bytes_of(weight) for weight in request.weights if weight.requires_grad and weight not in sparse)
    sparse_bytes = sum(traces.large.gradients[weight].size for weight in sparse) * rows // traces.rows
    return dense_bytes * (2 if request.ddp else 1) + 2 * sparse_bytes


def measure(request: Request, example: Batch, precision: str, is_estimate: bool) -> Needs:
    """`is_estimate` if the plan is for another kind of device than the model is on, whose autocast cannot be run."""
    narrowed = is_estimate and precision in NARROW_TYPES
    prober, plain = find_task(request, example, "fp32" if is_estimate else precision)
    model_coupling, loss = examine_model(prober), examine_loss(prober)
    if request.loss_couples_rows:
        loss = replace(loss, kind=LossKind.COUPLED)
    is_best_whole = bool(model_coupling) or loss.kind is not LossKind.MEAN
    recomputation, recomputed = choose_recomputation(request, prober, is_best_whole)
    peaks = {
        (recompute, accumulates): peak
        for recompute, traces in ((False, plain), (True, plain if isinstance(recomputed, str) else recomputed))
        for accumulates, peak in zip((False, True), traces.peaks(narrowed), strict=True)
    }
    return Needs(
        task=prober.task,
        rows=prober.rows,
        fewest_rows=1 if takes_one_row(prober) else 2,
        gradient_bytes=gradient_bytes(request, plain, prober.rows),
        peaks=peaks,
        cast_bytes=request.weight_bytes // 2 if narrowed else 0,
        recomputation=recomputation,
        no_recompute_reason=recomputed if isinstance(recomputed, str) else "",
        model_coupling=model_coupling,
        loss=loss,
        changing=list(prober.changing),
        drawn_from=list(prober.drawn_from),
        writes_inputs=prober.writes_inputs,
    )
