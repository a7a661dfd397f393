"""Hands a model's measured needs to the library's planner, which makes every choice."""

import ctypes
import json
import math
import os
from dataclasses import dataclass, replace
from typing import Any

import torch

from snug._errors import DoesNotFitError
from snug._handle import Job
from snug._library import ActivationCallback, RawNeeds, RawSplit, library
from snug._settings import spell
from snug.torch._coupling import LossKind
from snug.torch._heap import HeapLimit
from snug.torch._needs import Needs, Request, measure
from snug.torch._optimizer import measure_optimizer, state_bytes
from snug.torch._task import Batch
from snug.torch._tracing import bytes_of

# For the allocator's rounding, and for what kernels take unseen.
ACTIVATION_MARGIN, WEIGHT_MARGIN, SMALL_BYTES = 1.08, 0.02, 4096
MOST_BYTES = 1 << 60
SLOW_TO_PROBE_BYTES = 128 << 20
MODEL_SETTINGS = ("micro_batch", "recompute")

LOSS_COUPLINGS = {
    LossKind.COUNTED: "the loss ignores some targets or weights their classes",
    LossKind.COUPLED: "the loss couples its rows or ignores some, and so is not their mean",
}


@dataclass(frozen=True)
class Plan:
    """How a step runs. Printed, it is its reasons."""

    device: str
    precision: str
    batch_size: int
    micro_batch: int
    recompute: bool
    largest_batch: int
    bytes: int
    budget_bytes: int
    loader_options: dict[str, Any]
    reasons: list[str]
    notices: list[str]  # those of the reasons that are logged as warnings
    same_experiment: bool

    def __str__(self) -> str:
        return "\n".join(self.reasons)


def as_text(reason: str) -> bytes | None:
    return reason.encode(errors="replace") if reason else None


def why_only_cpu(request: Request) -> str:
    if request.settings.get("machine") or request.device.type in ("cuda", "mps"):
        return ""
    if not torch.cuda.is_available() and not torch.backends.mps.is_available():
        return f"PyTorch {torch.__version__} finds no GPU"
    return "DDP was set up with the model on the CPU" if request.ddp else ""


def why_only_fp32(request: Request) -> str:
    types = {weight.dtype for weight in request.weights if weight.is_floating_point()}
    return "" if torch.float32 in types else "there is no autocast, as the weights keep their own type"


def held_bytes(request: Request, device: torch.device) -> int:
    """What the system counts as taken, and the step may use."""
    if request.settings.get("machine") or request.device.type != device.type or device.type == "mps":
        return 0
    gradients = [weight.grad for weight in request.weights if weight.grad is not None]
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device) if device.type == "cuda" else 0
    return request.weight_bytes + sum(map(bytes_of, gradients)) + state_bytes(request.optimizer) + int(cached)


def ask(request: Request, needs: RawNeeds) -> dict[str, Any]:
    """A model that is on a GPU stays there, unless the settings say otherwise."""
    settings = {name: value for name, value in request.settings.items() if value is not None}
    if request.device.type in ("cuda", "mps") and "machine" not in settings:
        settings.setdefault("device", request.device)
    if str(settings.get("device")).startswith("mps"):
        settings["device"] = "mps"
    with Job("plan_needs") as job:
        for name, value in {**settings, "mpi": False}.items():
            job.set(*(("set", f"{name}={spell(value)}") if name in MODEL_SETTINGS else (name, spell(value))))
        job.check("plan_needs", ctypes.byref(needs))
        return dict(json.loads(job.text("job_json")))


def basic_needs(request: Request) -> RawNeeds:
    return RawNeeds(
        batch_size=1,
        weight_bytes=request.weight_bytes,
        processes=int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if request.ddp else 1,
        cpu_reason=as_text(why_only_cpu(request)),
        fp32_reason=as_text(why_only_fp32(request)),
    )


class Planner:
    """Made, it has chosen the device and the precision. `plan` then measures the model, wherever that is."""

    def __init__(self, request: Request) -> None:
        self.request = request
        place = ask(request, basic_needs(request))
        self.device, self.precision = torch.device(place["device"]), str(place["precision"])
        self.optimizer = measure_optimizer(request.optimizer, self.device.type == "cuda")
        self.gathers_outputs = False
        self.refuse_large_weights()

    def fixed_needs(self) -> RawNeeds:
        raw = basic_needs(self.request)
        raw.optimizer_bytes, raw.held_bytes = self.optimizer.state_bytes, held_bytes(self.request, self.device)
        return raw

    def refuse_large_weights(self) -> None:
        """Before they are moved or run. A smaller model is measured first, so that its refusal has every number."""
        if self.request.weight_bytes > SLOW_TO_PROBE_BYTES:
            raw = self.fixed_needs()
            raw.activation_bytes = ActivationCallback(lambda *_: 0)
            dense = [weight for weight in self.request.weights if weight.requires_grad]
            is_sparse = any(getattr(module, "sparse", False) is True for module in self.request.model.modules())
            raw.gradient_bytes = 0 if is_sparse else sum(map(bytes_of, dense))
            ask(self.request, raw)

    def raw_needs(self) -> RawNeeds:
        needs, raw = self.needs, self.fixed_needs()
        slack = SMALL_BYTES + WEIGHT_MARGIN * (raw.weight_bytes + needs.gradient_bytes + raw.optimizer_bytes)
        gathered = needs.loss.peak(needs.rows) if self.gathers_outputs and needs.loss.peak else 0

        def activation_bytes(_: object, split: RawSplit, accumulates: int) -> int:
            peak = needs.peaks[bool(split.recompute), bool(accumulates)](split.micro_batch) + needs.cast_bytes
            return min(MOST_BYTES, math.ceil(ACTIVATION_MARGIN * (peak + (gathered if accumulates else 0)) + slack))

        raw.batch_size, raw.gradient_bytes = needs.rows, needs.gradient_bytes
        raw.fewest_rows = needs.fewest_rows + needs.rows % needs.fewest_rows
        raw.update_bytes = math.ceil(self.optimizer.update_bytes + slack) if self.optimizer.update_bytes else 0
        raw.activation_bytes = ActivationCallback(activation_bytes)
        raw.no_recompute_reason = as_text(needs.no_recompute_reason)
        raw.whole_reason = as_text(needs.model_coupling or LOSS_COUPLINGS.get(needs.loss.kind, ""))
        raw.splitting_changes = bool(self.changes())
        return raw

    def changes(self) -> list[str]:
        """Why splitting would change the experiment."""
        loses_loss = self.needs.loss.kind is LossKind.COUPLED and not self.gathers_outputs
        return list(filter(None, [self.needs.model_coupling, LOSS_COUPLINGS[LossKind.COUPLED] if loses_loss else ""]))

    def plan(self, example: Batch) -> Plan:
        is_estimate = self.request.device.type != self.device.type
        with HeapLimit().held_to(0):
            self.needs: Needs = measure(self.request, example, self.precision, is_estimate)
        self.gathers_outputs = self.needs.loss.kind is LossKind.COUPLED and self.needs.loss.peak is not None
        try:
            facts = ask(self.request, self.raw_needs())
        except DoesNotFitError:
            if not self.gathers_outputs:
                raise
            self.gathers_outputs = False
            facts = ask(self.request, self.raw_needs())
        if is_estimate:
            facts["reasons"].append(f"sizes estimated: from a few rows on {self.request.device}, with its kernels")
        if self.optimizer.is_assumed:
            facts["reasons"].append("optimiser assumed: it could not be measured, and so counts as Adam would")
        return self.with_notices(Plan(**facts, notices=[], same_experiment=True))

    def with_notices(self, plan: Plan) -> Plan:
        if plan.micro_batch >= plan.batch_size:
            return plan
        notices = [f"splitting changes the experiment: {change}" for change in self.changes()]
        kind, coupling = self.needs.loss.kind, LOSS_COUPLINGS.get(self.needs.loss.kind)
        if notices:
            raw = self.raw_needs()
            whole = min(raw.activation_bytes(None, RawSplit(plan.batch_size, each), 0) for each in (0, 1))
            whole = max(whole, raw.update_bytes) + raw.weight_bytes + raw.gradient_bytes + raw.optimizer_bytes
            notices[-1] += f"; the whole batch needs {math.ceil(whole / (1 << 20) * 10) / 10:,} MiB"
        if kind is LossKind.COUNTED:
            notices.append(f"a plain split would change the experiment, as {coupling}: each part is weighted to match")
        elif self.gathers_outputs:
            remedy = "it is given the whole batch's outputs, which takes a second forward pass"
            notices.append(f"a plain split would change the experiment, as {coupling}: {remedy}")
        elif kind is LossKind.UNKNOWN:
            notices.append(
                "the loss could not be checked: unless it is a mean of rows, splitting changes the experiment"
            )
        reasons = [reason for reason in plan.reasons if reason not in plan.notices] + notices
        return replace(plan, reasons=reasons, notices=notices, same_experiment=not self.changes())

    def shrink(self, plan: Plan, rows: int) -> Plan | None:
        """After memory ran out with that many rows at a time. None if nothing needs less."""
        raw, split = self.raw_needs(), RawSplit(rows, plan.recompute)
        if self.request.settings.get("recompute") in (False, "no"):
            raw.no_recompute_reason = b"the settings forbid it"
        size = library().snug_shrink_split(ctypes.byref(raw), ctypes.byref(split))
        if not size:
            return None
        recompute = bool(split.recompute)
        choices = {
            "micro-batch": f"{split.micro_batch:,}",
            "recompute": "yes" if recompute else "no",
            "memory": f"{size / (1 << 20):,.1f} MiB",
        }
        reasons = [
            f"{topic} {choices[topic]}: after memory ran out" if (topic := reason.split()[0]) in choices else reason
            for reason in plan.reasons
        ]
        smaller = replace(plan, micro_batch=split.micro_batch, recompute=recompute, bytes=size, reasons=reasons)
        return self.with_notices(smaller)
