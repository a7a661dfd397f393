"""snug.torch on the bundle's device: the same weights, the plan's bytes, mixed precision, and really running out."""

import math
from functools import partial
from typing import Any

import snug.torch
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from bench.adapt_nets import CASES, Case, largest_difference, plain_step
from bench.allocator_peak import allocator_peak
from bench.gpu_stage import Stage
from bench.gpu_torch import choose_device

MOST_DIFFERENCE = 1e-4


class Trial:
    def __init__(self, case: Case, device: torch.device, shrink: int) -> None:
        self.make, self.device = partial(case.make, shrink), device
        self.plain, optimizer, batch = self.make()
        self.plain.to(device)
        for _ in range(2):
            plain_step(self.plain, optimizer, batch[0].to(device), batch[1].to(device))

    def adapted(self, **keywords: Any) -> tuple[nn.Module, dict[str, Any]]:
        """After two steps, with the plan's bytes and the peak. The model and the batch start on the CPU."""
        model, optimizer, batch = self.make()
        others = torch.cuda.memory_allocated() if self.device.type == "cuda" else 0
        step = snug.torch.adapt(model, optimizer, cross_entropy, batch, device=self.device, **keywords)
        planned = step.plan
        peak = allocator_peak(model, optimizer, partial(step, *batch)) - others
        figures = {"precision": planned.precision, "bytes": planned.bytes, "peak_bytes": peak}
        return model, figures | {"micro_batch": step.plan.micro_batch, "shrank": step.plan != planned}

    def agreeing(self, **keywords: Any) -> dict[str, Any]:
        model, figures = self.adapted(precision="fp32", **keywords)
        difference = largest_difference(model, self.plain)
        if not difference <= MOST_DIFFERENCE:
            raise RuntimeError(f"with {keywords}, a weight is {difference:.1e} from the plain loop's")
        return figures | {"difference": difference}

    def at_own_precision(self) -> dict[str, Any]:
        """With the estimate that is made while the model is still on the CPU."""
        model, optimizer, batch = self.make()
        estimate = snug.torch.plan(model, optimizer, cross_entropy, batch, device=self.device).bytes
        trained, figures = self.adapted()
        if not 0 < largest_difference(trained.cpu(), model) < math.inf:
            raise RuntimeError(f"in {figures['precision']}, the weights did not move, or are not finite")
        return figures | {"estimated_bytes": estimate}

    def starved(self, room_bytes: int) -> dict[str, Any]:
        """PyTorch's allocator is given a limit that the planner does not know of."""
        torch.cuda.empty_cache()
        total_bytes = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + room_bytes) / total_bytes)
        try:
            figures = self.agreeing()
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        if not figures["shrank"]:
            raise RuntimeError(f"memory did not run out with only {room_bytes} bytes")
        return figures


def try_each_net(stage: Stage) -> str:
    device, ratios = choose_device(stage), []
    torch.backends.cudnn.allow_tf32 = False  # for the plain loop
    stage.record(version=torch.__version__, device=str(device))
    for name, case in CASES.items():
        trial = Trial(case, device, 4 if stage.tiny else 1)
        figures = {"whole": trial.agreeing()}
        quarter = figures["whole"]["bytes"] // 4
        figures["quarter"] = trial.agreeing(memory=quarter)
        figures["recomputed"] = trial.agreeing(memory=quarter, recompute=True)
        figures["own_precision"] = trial.at_own_precision()
        ratios += [each["bytes"] / each["peak_bytes"] for each in figures.values()]
        stage.record(**{name: figures})
        if device.type == "cuda" and not stage.tiny:
            stage.record(**{name: figures | {"starved": trial.starved(quarter)}})
    return f"the weights agree, and the plan's bytes are {min(ratios):.2f} to {max(ratios):.2f} of the peak"
