"""The forward and backward passes that leave a batch's gradient in the weights, however it is split."""

import contextlib
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from snug.torch._batches import join, map_tensors, placed, take
from snug.torch._coupling import counted_targets
from snug.torch._needs import Needs
from snug.torch._probing import as_leaf, cut_off
from snug.torch._state import RandomState, SavedBuffers
from snug.torch._task import NARROW_TYPES, Batch, autocasting, moved


class Passes:
    def __init__(
        self, model: nn.Module, ddp: DistributedDataParallel | None, needs: Needs, precision: str, scaler: Any
    ) -> None:
        self.model, self.ddp, self.needs, self.precision, self.scaler = model, ddp, needs, precision, scaler
        self.task = needs.task
        self.is_plain = self.task.device.type == "cpu" and precision not in NARROW_TYPES and not needs.writes_inputs
        self.is_synchronising = False  # DDP has begun the exchange, and so the step cannot be replayed

    def forward(self, x: Any, is_last: bool) -> Any:
        x = moved(map_tensors(Tensor.clone, x) if self.needs.writes_inputs else x, self.task.device)
        if not self.ddp:
            return self.task.call(self.model, x)
        try:
            with contextlib.nullcontext() if is_last else self.ddp.no_sync():
                output = self.task.call(self.model, x)
        except Exception:
            self.ddp.require_forward_param_sync = False  # the ranks have shared their buffers for this step
            raise
        self.is_synchronising = is_last
        return output

    def loss(self, batch: Batch, is_last: bool) -> Tensor:
        if self.is_plain and not self.ddp:
            return self.task.loss_fn(self.task.call(self.model, batch[0]), batch[1])
        with autocasting(self.task.device, self.precision):
            return self.task.loss_fn(self.forward(batch[0], is_last), moved(batch[1], self.task.device))

    def scaled(self, loss: Tensor) -> Tensor:
        return self.scaler.scale(loss) if self.scaler else loss

    def whole(self, batch: Batch) -> Tensor:
        loss = self.loss(batch, is_last=True)
        self.scaled(loss).backward()
        return loss.detach()

    def weighted(self, batch: Batch, cuts: list[slice]) -> Tensor:
        """Each part counts for its rows, or for the targets that its cross-entropy counted.

        Their total is known only at the last part. Until then the gradients are divided by a guess at it.
        """
        total, divisor, losses = 0.0, 0.0, []
        for cut in cuts:
            loss, rows = self.loss(take(batch, self.task.layout, cut), cut is cuts[-1]), cut.stop - cut.start
            count = counted_targets(loss)
            count = rows if count is None else count
            total += count
            divisor = divisor or count * cuts[-1].stop / rows
            if cut is cuts[-1] and total != divisor:
                self.scale_gradients(divisor / total)
                divisor = total
            if count or (cut is cuts[-1] and (self.ddp or not total)):
                self.scaled(loss * (count / (divisor or 1))).backward()
            if count:
                losses.append((loss.detach(), count))
            elif total or cut is not cuts[-1]:
                del loss  # with its graph
        return sum(each * (count / total) for each, count in losses) if losses else loss.detach()

    def scale_gradients(self, factor: float) -> None:
        for weight in self.task.weights:
            if weight.grad is not None:
                weight.grad.mul_(factor)

    def ddp_reminders(self) -> list[tuple[Tensor, Tensor]]:
        """Zeros for the weights that the loss reads itself, since DDP waits for each one in the last backward pass."""
        read = [weight for weight in self.task.weights if self.ddp and weight.requires_grad and weight.grad is not None]
        return [(weight, weight.new_zeros(()).expand_as(weight)) for weight in read if not weight.grad.is_sparse]

    def gathered(self, batch: Batch, cuts: list[slice]) -> Tensor:
        """The loss sees every row's output. Each part is then run again, and takes its share of that gradient."""
        device, layout = self.task.device, self.needs.loss.output_layout
        inputs = [take(batch[0], self.task.layout[0], cut) for cut in cuts]
        buffers, at_start = SavedBuffers(self.needs.changing), RandomState(self.needs.drawn_from)
        with autocasting(device, self.precision):
            whole = join([map_tensors(cut_off, self.forward(x, is_last=False)) for x in inputs], layout)
            whole = map_tensors(as_leaf, whole)
            loss = self.task.loss_fn(map_tensors(Tensor.clone, whole), moved(batch[1], device))
        self.scaled(loss).backward()
        reminders, at_end = self.ddp_reminders(), RandomState(self.needs.drawn_from)
        buffers.restore()
        at_start.restore()
        for x, cut in zip(inputs, cuts, strict=True):
            is_last = cut is cuts[-1]
            with autocasting(device, self.precision):
                output = self.forward(x, is_last)
            roots = reminders if is_last else []
            for (tensor, dim), (twin, _) in zip(placed(output, layout), placed(whole, layout), strict=True):
                if isinstance(twin, Tensor) and twin.grad is not None and (dim is not None or is_last):
                    roots.append((tensor, take(twin.grad, dim, cut)))
            torch.autograd.backward([root for root, _ in roots], [gradient for _, gradient in roots])
            del output, roots, tensor
        at_end.restore()
        return loss.detach()
