"""One optimiser step on a whole batch, as the plan says."""

import contextlib
import gc
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from snug._errors import BadInputError, DoesNotFitError
from snug._handle import log
from snug.torch._batches import arrays_in, even_cuts, placed, row_counts, shapes_in
from snug.torch._needs import Request
from snug.torch._optimizer import needs_closure
from snug.torch._passes import Passes
from snug.torch._planner import Plan, Planner
from snug.torch._probing import first_line, is_out_of_memory
from snug.torch._state import RandomState, SavedBuffers
from snug.torch._task import Batch, as_batch

MOST_REMEMBERED_SHAPES = 1024


@contextlib.contextmanager
def cuda_arithmetic(allows_tf32: bool) -> Iterator[None]:
    """Left to itself, PyTorch has tf32 in convolutions and not in matrix products."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if hasattr(cudnn, "conv"):  # from PyTorch 2.9
        owners, name = [matmul, cudnn.conv, cudnn.rnn], "fp32_precision"
        wanted: str | bool = "tf32" if allows_tf32 else "ieee"
    else:
        owners, name, wanted = [matmul, cudnn], "allow_tf32", allows_tf32
    before = [getattr(owner, name) for owner in owners]
    try:
        for owner in owners:
            setattr(owner, name, wanted)
        yield
    finally:
        for owner, earlier in zip(owners, before, strict=True):
            setattr(owner, name, earlier)


def move_to(request: Request, device: torch.device) -> None:
    if request.device.type == device.type and device.index in (None, request.device.index):
        return
    for module in (request.model, request.loss_fn):
        if isinstance(module, nn.Module):
            module.to(device)
    for weight in request.weights:
        weight.data = weight.data.to(device)
    if request.optimizer.state:  # loading puts each tensor where its weight is
        request.optimizer.load_state_dict(request.optimizer.state_dict())


class Step:
    """`step(x, y)` trains on that batch, and returns its loss as a tensor with no graph.

    `plan` is the plan in force, and `scaler` the GradScaler under fp16, or else None.
    """

    def __init__(self, request: Request, example: Batch, clip_norm: float | None, scheduler: Any) -> None:
        self.request, self.clip_norm, self.scheduler = request, clip_norm, scheduler
        self.model, self.optimizer = request.model, request.optimizer
        self.has_closure = needs_closure(self.optimizer)
        self.planner = Planner(request)
        if self.has_closure and self.planner.precision == "fp16":
            raise BadInputError(f'{type(self.optimizer).__name__} cannot have its loss scaled; give precision="fp32"')
        move_to(request, self.planner.device)
        self.scaler = torch.amp.GradScaler(self.planner.device.type) if self.planner.precision == "fp16" else None
        self.sets_arithmetic = self.planner.device.type == "cuda" and self.planner.precision in ("fp32", "tf32")
        self.said: set[str] = set()
        self.shrunk_to = math.inf
        self.make_plan(example)

    def __call__(self, *batch: Any) -> Tensor:
        if len(batch) != 2:
            batch = as_batch(batch)
        if self.sets_arithmetic:
            with cuda_arithmetic(self.plan.precision == "tf32"):
                return self.train_on(batch)
        return self.train_on(batch)

    def train_on(self, batch: Any) -> Tensor:
        if self.has_closure:
            loss = self.optimizer.step(lambda: self.find_gradients(batch))
        else:
            loss = self.find_gradients(batch)
            if self.scaler:
                self.scaler.step(self.optimizer)
                self.scaler.update()
            else:
                self.optimizer.step()
        if self.scheduler is not None:
            self.scheduler.step()
        return loss

    def make_plan(self, example: Batch) -> None:
        plan = self.planner.plan(example)
        while plan.micro_batch > self.shrunk_to and (smaller := self.planner.shrink(plan, plan.micro_batch)):
            plan = smaller
        self.needs = self.planner.needs
        self.passes = Passes(self.model, self.request.ddp, self.needs, plan.precision, self.scaler)
        self.row_cells = self.cells_of(example, self.needs.rows)
        self.planned_for = self.model.training, self.trained_count()
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        self.plan = plan
        self.known_cuts: dict[Any, list[slice]] = {}
        for notice in plan.notices:
            if (gist := notice.partition(";")[0]) not in self.said:
                log.warning("%s", notice)
                self.said.add(gist)

    def trained_count(self) -> int:
        return sum(weight.requires_grad for group in self.optimizer.param_groups for weight in group["params"])

    def cells_of(self, batch: Batch, rows: int) -> float:
        """Of one row's inputs and targets."""
        leaves = [leaf for leaf, dim in placed(batch, self.needs.task.layout) if dim is not None]
        return sum(math.prod(array.shape) for array in arrays_in(leaves)) / rows

    def cut(self, batch: Batch) -> list[slice]:
        """Plans again for a batch that is larger than the plan's, or is laid out otherwise."""
        try:
            counts = row_counts(batch, self.needs.task.layout)
        except (LookupError, TypeError):
            counts = set()
        if len(counts) > 1 or 0 in counts:
            raise BadInputError(f"a batch needs as many rows in each tensor, and some; this one has {sorted(counts)}")
        rows = min(counts, default=0)
        if not 0 < rows <= self.plan.batch_size or self.cells_of(batch, rows) > self.row_cells:
            self.make_plan(batch)
            rows = self.plan.batch_size
        return even_cuts(rows, self.plan.micro_batch, self.needs.fewest_rows)

    def cuts_for(self, batch: Batch) -> list[slice]:
        shapes = shapes_in(batch)
        cuts = self.known_cuts.get(shapes)
        if cuts is None:
            cuts = self.cut(batch)
            if len(self.known_cuts) < MOST_REMEMBERED_SHAPES:
                self.known_cuts[shapes] = cuts
        return cuts

    def drop_gradients(self) -> int:
        """Returns the count of weights that are trained."""
        count = 0
        for group in self.optimizer.param_groups:
            for weight in group["params"]:
                weight.grad = None
                count += weight.requires_grad
        return count

    def find_gradients(self, batch: Batch) -> Tensor:
        if (self.model.training, self.drop_gradients()) != self.planned_for:
            self.planner = Planner(self.request)
            self.make_plan(batch)
        cuts = self.cuts_for(batch)
        buffers = SavedBuffers(self.needs.changing) if self.needs.changing else None
        random_state = RandomState(self.needs.task.device) if self.needs.draws_random else None
        while (loss := self.attempt(batch, cuts, [buffers, random_state])) is None:
            self.free_memory()
            cuts = self.cuts_for(batch)
        if self.clip_norm is not None:
            if self.scaler:
                self.scaler.unscale_(self.optimizer)
            weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
            nn.utils.clip_grad_norm_(weights, self.clip_norm)
        return loss

    def attempt(self, batch: Batch, cuts: list[slice], saved: list[SavedBuffers | RandomState | None]) -> Tensor | None:
        """None if memory ran out. What was `saved` is then restored, and there is a smaller plan."""
        self.passes.is_synchronising = False
        try:
            if self.plan.recompute:
                with self.needs.recomputation:
                    return self.run_passes(batch, cuts)
            return self.run_passes(batch, cuts)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            for each in filter(None, saved):
                each.restore()
            self.shrink(cuts[0].stop, error)
        return None

    def run_passes(self, batch: Batch, cuts: list[slice]) -> Tensor:
        if len(cuts) == 1:
            return self.passes.whole(batch)
        return self.passes.gathered(batch, cuts) if self.planner.gathers_outputs else self.passes.weighted(batch, cuts)

    def shrink(self, rows: int, error: BaseException) -> None:
        self.drop_gradients()
        smaller = self.planner.shrink(self.plan, rows)
        problem = f"memory ran out with micro-batches of {rows:,}"
        if self.passes.is_synchronising:
            hindrance = "while DDP was exchanging gradients, which cannot be replayed; give a smaller memory="
            raise DoesNotFitError(f"{problem} {hindrance} ({first_line(error)})") from error
        if not smaller:
            sizes = f"the plan was for {self.plan.bytes / (1 << 20):,.1f} MiB"
            raise DoesNotFitError(f"{problem}, and nothing needs less; {sizes} ({first_line(error)})") from error
        recomputed = ", with recomputation" if smaller.recompute else ""
        log.warning(
            "%s; the whole batch is replayed in micro-batches of %s%s", problem, smaller.micro_batch, recomputed
        )
        self.shrunk_to = smaller.micro_batch
        self.follow(smaller)

    def free_memory(self) -> None:
        """Once the exception has gone, whose frames held the activations."""
        gc.collect()
        if self.planner.device.type != "cpu":
            torch.get_device_module(self.planner.device).empty_cache()
