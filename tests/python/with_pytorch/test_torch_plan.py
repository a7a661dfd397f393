"""What a plan says, what it costs to make, and how near its bytes are."""

import copy
import random
import re
import subprocess
import sys

import numpy as np
import pytest
import snug.torch
import torch
from conftest import ROOT
from snug import DoesNotFitError
from torch import nn
from torch.nn import functional
from torch_models import Calls, mlp, plan_of, rows, sgd

from bench.adapt_nets import CASES
from bench.allocator_peak import allocator_peak


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def with_adam(model, x):
    return model, torch.optim.Adam(model.parameters()), (x, rows(len(x))[1])


def lstm():
    model = Calls(lambda self, x: self.lstm(x)[0][:, -1], lstm=nn.LSTM(8, 32, 2, batch_first=True))
    return with_adam(model, torch.randn(64, 20, 8))


def tiny_maps():
    layers = nn.Conv2d(64, 256, 3, padding=1), nn.Conv2d(256, 256, 3, padding=1), nn.Flatten(), nn.Linear(1024, 3)
    model = nn.Sequential(*layers)
    return model, sgd(model.parameters()), (torch.randn(16, 64, 2, 2), rows(16)[1])


MEASURED = {
    **{name: lambda case=case: case.make(shrink=4) for name, case in CASES.items()},
    "lstm": lstm,
    "maps smaller than their kernels": tiny_maps,
    "mostly weights": lambda: with_adam(mlp(width=256, depth=4), torch.randn(256, 5)),
}


@pytest.mark.parametrize("name", MEASURED)
def test_bytes_are_just_over_the_allocators_peak(name):
    model, optimizer, batch = MEASURED[name]()
    for keywords in ({}, {"micro_batch": len(batch[1]) // 4}, {"recompute": True}):
        step = snug.torch.adapt(model, optimizer, functional.cross_entropy, batch, **keywords)
        peak = allocator_peak(model, optimizer, lambda step=step: step(*batch))
        assert peak <= step.plan.bytes <= 1.25 * peak, keywords


def test_a_loss_that_is_quadratic_in_the_rows():
    def loss_fn(output, _):
        return functional.cross_entropy(output @ output.T, torch.arange(len(output)))

    model, optimizer, batch = with_adam(mlp(), torch.randn(700, 5))
    step = snug.torch.adapt(model, optimizer, loss_fn, batch)
    peak = allocator_peak(model, optimizer, lambda: step(*batch))
    assert peak <= step.plan.bytes <= 1.25 * peak


def test_large_outputs_that_are_gathered_for_the_loss():
    def loss_fn(output, y):
        return functional.cross_entropy(output, y, ignore_index=0, label_smoothing=0.1)

    model, optimizer, batch = with_adam(mlp(outputs=500), torch.randn(400, 5))
    step = snug.torch.adapt(model, optimizer, loss_fn, batch, micro_batch=20)
    peak = allocator_peak(model, optimizer, lambda: step(*batch))
    assert peak <= step.plan.bytes <= 1.25 * peak


def test_planning_runs_few_rows_and_keeps_little_of_them():
    def watch(_, inputs, output):
        outputs.append(torch.multiprocessing.reductions.StorageWeakRef(output.untyped_storage()))
        most.append((len(output), sum(not each.expired() for each in outputs)))

    model, outputs, most = nn.Sequential(nn.PReLU(), *[nn.Tanh()] * 60), [], []
    model[1].register_forward_hook(watch)
    plan = plan_of(model, (torch.randn(16, 1 << 17), None), lambda output, _: output.mean(), recompute=False)
    assert plan.bytes > 16 * 60 << 19
    assert max(count for count, _ in most) <= 5
    assert max(alive for _, alive in most) < 40


def test_the_plan_fits_its_budget_and_its_largest_batch_is_the_largest():
    model = mlp(width=64)
    for memory in (70_000, 100_000, 400_000, 10_000_000):
        plan = plan_of(model, rows(1000), memory=memory)
        assert plan.bytes <= plan.budget_bytes == memory
        for count, fits in ((plan.largest_batch, True), (plan.largest_batch + 1, False)):
            assert (plan_of(model, rows(count), memory=memory, recompute=False).micro_batch == count) == fits


def test_what_cannot_fit_is_refused_with_a_size_that_does():
    model = mlp(width=512)
    with pytest.raises(
        DoesNotFitError, match=r"weights 1.0 MiB, gradients 1.0 MiB, optimiser 2.0 MiB.*2 MiB may"
    ) as no:
        plan_of(model, rows(), make_optimizer=torch.optim.Adam, memory="2M")
    needed = re.search(r"at least (\S+ \S+)", str(no.value))[1]
    assert plan_of(model, rows(), make_optimizer=torch.optim.Adam, memory=needed).bytes > 4 << 20
    with pytest.raises(DoesNotFitError, match="finds no GPU"):
        plan_of(model, rows(), device="cuda")


def test_a_model_too_large_to_run_here_is_planned_from_the_meta_device():
    with torch.device("meta"):
        model = mlp(width=1 << 14, depth=5)
    plan = plan_of(model, rows(4096), make_optimizer=torch.optim.AdamW, machine="a100-80gb")
    assert 16 << 30 < plan.bytes < 24 << 30
    with pytest.raises(DoesNotFitError, match=r"optimiser 8.0 GiB, before any activations"):
        plan_of(model, rows(4096), make_optimizer=torch.optim.AdamW, machine="t4")


@pytest.mark.parametrize(
    ("machine", "device", "precision", "pins"),
    [
        (None, "cpu", "fp32", False),
        ("t4", "cuda:0", "fp16", True),
        ("a100", "cuda:0", "bf16", True),
        ("gtx1660", "cuda:0", "fp32", True),
        ("m4", "mps", "fp32", False),
    ],
)
def test_machines(machine, device, precision, pins):
    model, batch = mlp(width=64), rows(4000)
    plan = plan_of(model, batch, machine=machine)
    assert (plan.device, plan.precision, plan.micro_batch) == (device, precision, 4000)
    assert plan.loader_options == {"num_workers": 7 if machine else 0, "pin_memory": pins}
    topics = ["device", "precision", "micro-batch", "recompute", "largest", "loader", "memory", "budget"]
    assert [reason.split()[0] for reason in plan.reasons] == topics + ["sizes"] * bool(machine)
    assert (plan.bytes < 0.6 * plan_of(model, batch).bytes) == (precision != "fp32")
    assert plan_of(model, batch, machine=machine, memory="1M").micro_batch < 4000


def test_planning_changes_nothing():
    def forward(self, x):
        self.calls += 1
        self.latest = x.mean(0)
        noise = torch.rand(1, generator=generator) + random.random() + np.random.random()
        return self.net(x.mul_(noise) + self.embedding(torch.zeros(len(x), dtype=torch.long)))

    def state():
        gradients = [weight.grad for weight in model.parameters()]
        draws = [torch.get_rng_state(), generator.get_state(), random.getstate()[1], np.random.get_state()[1:3]]
        saved = optimizer.state_dict()["state"], scheduler.get_last_lr()
        return copy.deepcopy([model.state_dict(), gradients, saved, draws, batch, model.calls, len(hooked)])

    net, generator, batch, hooked = mlp(nn.BatchNorm1d, lambda _: nn.Dropout()), torch.Generator(), rows(), []
    model = Calls(forward, net=net, embedding=nn.Embedding(2, 5, max_norm=0.1), calls=0)
    model.register_buffer("latest", torch.zeros(5))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.5)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    optimizer.register_step_post_hook(lambda *_: hooked.append(1))
    net[0].weight.register_post_accumulate_grad_hook(hooked.append)
    functional.cross_entropy(model(rows()[0]), rows()[1]).backward()
    optimizer.step()
    before = state()
    with torch.no_grad():
        snug.torch.plan(model, optimizer, functional.cross_entropy, batch, micro_batch=4)
    snug.torch.adapt(model, optimizer, functional.cross_entropy, batch, recompute=True)
    torch.testing.assert_close(state(), before, atol=0, rtol=0)
    assert all(module.training for module in model.modules())


def test_an_optimiser_that_needs_values_is_taken_to_be_like_adam():
    class Curious(torch.optim.SGD):
        def step(self):
            self.param_groups[0]["params"][0].grad.numpy()

    model = mlp(width=128)
    plan = plan_of(model, rows(), make_optimizer=Curious)
    assert "optimiser assumed" in plan.reasons[-1]
    assert plan.bytes > 1.5 * plan_of(model, rows(), make_optimizer=sgd).bytes


def test_the_manual_and_the_example_run():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["step"].plan.micro_batch < 512
    printed = subprocess.check_output([sys.executable, ROOT / "examples/adapt_pytorch.py"], text=True)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 2


GROWTH = """
import snug.torch, torch
from bench.adapt_nets import Case, resnet
from bench.adapt_trials import growth
print(growth(Case(resnet, 16, 8, lambda rows: torch.randn(rows, 3, 128, 128)), 80 << 20)["growth"] >> 20)
"""


def test_the_process_grows_by_little_more_than_the_budget():
    assert int(subprocess.check_output([sys.executable, "-c", GROWTH], cwd=ROOT)) <= 80 + 150
