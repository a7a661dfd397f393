"""One optimiser step on a whole batch, as the plan says."""

import contextlib
import gc
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from snug._errors import BadInputError, DoesNotFitError
from snug._handle import log
from snug.torch._batches import Layout, arrays_in, even_cuts, placed, row_counts, shapes_in
from snug.torch._heap import HeapLimit
from snug.torch._needs import Request
from snug.torch._optimizer import needs_closure
from snug.torch._passes import Passes
from snug.torch._planner import Plan, Planner
from snug.torch._probing import first_line, is_out_of_memory
from snug.torch._state import RandomState, SavedBuffers
from snug.torch._task import Batch, as_batch

MOST_REMEMBERED_SHAPES = 1024
NOTHING = contextlib.nullcontext()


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
        weight.grad, weight.data = None, weight.data.to(device)
    if request.optimizer.state:  # loading puts each tensor where its weight is
        request.optimizer.load_state_dict(request.optimizer.state_dict())


def cells_of(batch: Batch, layout: Layout) -> int:
    leaves = [leaf for leaf, dim in placed(batch, layout) if dim is not None]
    return sum(math.prod(array.shape) for array in arrays_in(leaves))


@dataclass
class Setup:
    """A plan, for batches of up to its example's rows, with rows up to their size."""

    planner: Planner
    plan: Plan
    passes: Passes
    row_cells: float

    def cuts(self, batch: Batch) -> list[slice] | None:
        """None if the batch is larger, or is laid out otherwise."""
        needs = self.planner.needs
        try:
            counts = row_counts(batch, needs.task.layout)
        except (LookupError, TypeError):
            return None
        if len(counts) > 1 or 0 in counts:
            raise BadInputError(f"a batch needs as many rows in each tensor, and some; this one has {sorted(counts)}")
        rows = min(counts, default=0)
        if not 0 < rows <= needs.rows or cells_of(batch, needs.task.layout) / rows > self.row_cells:
            return None
        return even_cuts(rows, self.plan.micro_batch, needs.fewest_rows)

    def run(self, batch: Batch, cuts: list[slice]) -> Tensor:
        self.passes.is_synchronising = False
        with self.planner.needs.recomputation if self.plan.recompute else NOTHING:
            if len(cuts) == 1:
                return self.passes.whole(batch)
            return (self.passes.gathered if self.planner.gathers_outputs else self.passes.weighted)(batch, cuts)


class Step:
    """`step(x, y)` trains on that batch, and returns its loss as a tensor with no graph.

    `scaler` is the GradScaler under fp16, and otherwise None.
    """

    def __init__(self, request: Request, example: Batch, clip_norm: float | None, scheduler: Any) -> None:
        self.request, self.clip_norm, self.scheduler = request, clip_norm, scheduler
        self.model, self.optimizer = request.model, request.optimizer
        self.has_closure = needs_closure(self.optimizer)
        self.heap_limit = HeapLimit()
        planner = Planner(request)
        if self.has_closure and planner.precision == "fp16":
            raise BadInputError(f'{type(self.optimizer).__name__} cannot have its loss scaled; give precision="fp32"')
        move_to(request, planner.device)
        self.device = planner.device
        self.scaler = torch.amp.GradScaler(self.device.type) if planner.precision == "fp16" else None
        self.sets_arithmetic = self.device.type == "cuda" and planner.precision in ("fp32", "tf32")
        self.said: set[str] = set()
        self.shrunk_bytes = math.inf
        self.setups: list[Setup] = []
        self.known: dict[Any, tuple[Setup, list[slice]]] = {}  # by a batch's shapes
        trained = sum(weight.requires_grad for weight in self.optimised_weights())
        self.modules = list(self.model.modules())
        self.planned_for = self.training_flags(), trained
        self.setup = self.add_setup(planner, example)
        self.heap_limit.own_the_growth()

    @property
    def plan(self) -> Plan:
        """That of the latest batch."""
        return self.setup.plan

    def __call__(self, *batch: Any) -> Tensor:
        if len(batch) != 2:
            batch = as_batch(batch)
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

    def optimised_weights(self) -> list[Tensor]:
        return [weight for group in self.optimizer.param_groups for weight in group["params"]]

    def training_flags(self) -> list[bool]:
        return [module.training for module in self.modules]

    def add_setup(self, planner: Planner, example: Batch) -> Setup:
        plan = planner.plan(example)
        while plan.bytes > self.shrunk_bytes and (smaller := planner.shrink(plan, plan.micro_batch)):
            plan = smaller
        self.announce(plan)
        needs = planner.needs
        passes = Passes(self.model, self.request.ddp, needs, plan.precision, self.scaler)
        self.setups.append(Setup(planner, plan, passes, cells_of(example, needs.task.layout) / needs.rows))
        return self.setups[-1]

    def announce(self, plan: Plan) -> None:
        for notice in plan.notices:
            if (gist := notice.partition(";")[0]) not in self.said:
                log.warning("%s", notice)
                self.said.add(gist)

    def choose_setup(self, batch: Batch) -> tuple[Setup, list[slice]]:
        for setup in self.setups:
            if cuts := setup.cuts(batch):
                return setup, cuts
        setup = self.add_setup(Planner(self.request), batch)
        return setup, even_cuts(setup.plan.batch_size, setup.plan.micro_batch, setup.planner.needs.fewest_rows)

    def cuts_for(self, batch: Batch) -> list[slice]:
        """It also takes up the setup that they belong to."""
        shapes = shapes_in(batch)
        if (found := self.known.get(shapes)) is None:
            found = self.choose_setup(batch)
            if len(self.known) < MOST_REMEMBERED_SHAPES:
                self.known[shapes] = found
        self.setup, cuts = found
        return cuts

    def drop_gradients(self) -> int:
        """Returns the count of weights that are trained."""
        count = 0
        for weight in self.optimised_weights():
            weight.grad = None
            count += weight.requires_grad
        return count

    def find_gradients(self, batch: Any) -> Tensor:
        if (mode := (self.training_flags(), self.drop_gradients())) != self.planned_for:
            self.planned_for, self.setups, self.known = mode, [], {}
        while (loss := self.attempt(batch, self.cuts_for(batch))) is None:
            gc.collect()  # now that the exception has gone, whose frames held the activations
            if self.device.type != "cpu":
                torch.get_device_module(self.device).empty_cache()
        if self.clip_norm is not None:
            if self.scaler:
                self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.optimised_weights(), self.clip_norm)
        return loss

    def surroundings(self, plan: Plan) -> contextlib.AbstractContextManager[None]:
        if self.sets_arithmetic:
            return cuda_arithmetic(plan.precision == "tf32")
        if plan.device == "cpu" and HeapLimit.could_pass(plan.bytes, plan.budget_bytes):
            return self.heap_limit.held_to(plan.budget_bytes)
        return NOTHING

    def attempt(self, batch: Batch, cuts: list[slice]) -> Tensor | None:
        """None if memory ran out. All is then as it was, but for a smaller plan."""
        needs = self.setup.planner.needs
        buffers = SavedBuffers(needs.changing) if needs.changing else None
        random_state = RandomState(needs.drawn_from) if needs.drawn_from else None
        try:
            with self.surroundings(self.setup.plan):
                return self.setup.run(batch, cuts)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self.drop_gradients()
            if buffers:
                buffers.restore()
            if random_state:
                random_state.restore()
            self.shrink(cuts[0].stop, error)
        return None

    def shrink(self, rows: int, error: BaseException) -> None:
        smaller = self.setup.planner.shrink(self.plan, rows)
        problem = f"memory ran out with micro-batches of {rows:,}"
        if self.setup.passes.is_synchronising:
            hindrance = "while DDP was exchanging gradients, which cannot be replayed; give a smaller memory="
            raise DoesNotFitError(f"{problem} {hindrance} ({first_line(error)})") from error
        if not smaller:
            sizes = f"the plan was for {self.plan.bytes / (1 << 20):,.1f} MiB"
            raise DoesNotFitError(f"{problem}, and nothing needs less; {sizes} ({first_line(error)})") from error
        remedy = f"micro-batches of {smaller.micro_batch:,}{', with recomputation' if smaller.recompute else ''}"
        log.warning("%s; the whole batch is replayed in %s", problem, remedy)
        self.announce(smaller)
        self.setup.plan, self.shrunk_bytes, self.known = smaller, smaller.bytes, {}
