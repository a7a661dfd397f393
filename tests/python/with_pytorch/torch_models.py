"""Small models of the kinds that people bring, and the plain loop that a step is held to."""

import copy
import sys
from collections import namedtuple
from dataclasses import dataclass

import snug.torch
import torch
from conftest import ROOT
from torch import nn
from torch.nn import functional

sys.path.append(str(ROOT))  # for the benchmarks' modules

ROWS = 23
Pair = namedtuple("Pair", "left right")


@dataclass
class Record:
    values: torch.Tensor
    scale: float


class Calls(nn.Module):
    """A model whose forward is `function(self, ...)`."""

    def __init__(self, function, **modules):
        super().__init__()
        for name, module in modules.items():
            setattr(self, name, module)
        self.forward = function.__get__(self)


def mlp(*extra, width=16, depth=2, outputs=3):
    """`extra` makes the layers that follow each hidden one."""
    sizes = [5] + [width] * depth
    hidden = [[nn.Linear(size, width), *(make(width) for make in extra), nn.Tanh()] for size in sizes[:-1]]
    return nn.Sequential(*(layer for layers in hidden for layer in layers), nn.Linear(width, outputs))


def rows(count=ROWS):
    return torch.randn(count, 5), torch.randint(3, (count,))


def sgd(weights):
    return torch.optim.SGD(weights, lr=0.1)


class Twins:
    """A model under `adapt`, and a copy of it in the plain loop. `call(model, x)` runs the copy."""

    def __init__(self, model, batch, loss_fn=functional.cross_entropy, make_optimizer=sgd, call=None, **keywords):
        self.model, self.plain, self.loss_fn = model, copy.deepcopy(model), loss_fn
        self.optimizer, self.plain_optimizer = (make_optimizer(each.parameters()) for each in (self.model, self.plain))
        self.call, self.clip_norm = call or nn.Module.__call__, keywords.get("clip_norm")
        self.step = snug.torch.adapt(model, self.optimizer, loss_fn, example=batch, **keywords)
        self.plan = self.step.plan

    def plain_step(self, x, y):
        def closure():
            self.plain_optimizer.zero_grad()
            loss = self.loss_fn(self.call(self.plain, x), y)
            loss.backward()
            if self.clip_norm:
                nn.utils.clip_grad_norm_(self.plain.parameters(), self.clip_norm)
            return loss.detach()

        return self.plain_optimizer.step(closure)

    def agree_on(self, *batches, tolerance=1e-5):
        """Each pair of steps starts from the same random state."""
        before = copy.deepcopy(self.plain.state_dict())
        for x, y in batches:
            random_state = torch.get_rng_state()
            expected, after = self.plain_step(copy.deepcopy(x), y), torch.get_rng_state()
            torch.set_rng_state(random_state)
            torch.testing.assert_close(self.step(x, y), expected, atol=tolerance, rtol=tolerance)
            assert torch.equal(torch.get_rng_state(), after)
        torch.testing.assert_close(self.model.state_dict(), self.plain.state_dict(), atol=tolerance, rtol=0)
        assert any(not torch.equal(before[name], value) for name, value in self.model.state_dict().items())


def plan_of(model, batch, loss_fn=functional.cross_entropy, make_optimizer=sgd, **keywords):
    return snug.torch.plan(model, make_optimizer(model.parameters()), loss_fn, example=batch, **keywords)
