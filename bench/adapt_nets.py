"""The three modules on which snug.torch is measured, and a plain loop to hold it to. None has dropout."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 10


def mlp(width: int) -> nn.Module:
    hidden = [layer for _ in range(6) for layer in (nn.Linear(width, width), nn.GELU())]
    return nn.Sequential(nn.Linear(64, width), nn.GELU(), *hidden, nn.Linear(width, CLASSES))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first, self.first_norm = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.GroupNorm(4, outputs)
        self.second, self.second_norm = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.GroupNorm(4, outputs)
        self.skip = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second_norm(self.second(self.first_norm(self.first(x)).relu())) + self.skip(x)).relu()


def resnet(width: int) -> nn.Module:
    shapes = [(1, 1, 1), (1, 1, 1), (1, 2, 2), (2, 2, 1), (2, 4, 2), (4, 4, 1)]
    blocks = [Residual(width * inputs, width * outputs, stride) for inputs, outputs, stride in shapes]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, CLASSES)
    return nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.GroupNorm(4, width), nn.ReLU(), *blocks, *head)


class Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True)
        self.embedding, self.encoder = nn.Embedding(1000, width), nn.TransformerEncoder(layer, 4)
        self.head = nn.Linear(width, CLASSES)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.encoder(self.embedding(tokens)).mean(1))


@dataclass(frozen=True)
class Case:
    build: Callable[[int], nn.Module]
    width: int
    batch: int
    draw: Callable[[int], Tensor]

    def make(self, shrink: int = 1) -> tuple[nn.Module, torch.optim.Optimizer, tuple[Tensor, Tensor]]:
        """The same module, optimiser and batch each time. `shrink` divides the width and the batch."""
        torch.manual_seed(0)
        model, rows = self.build(self.width // shrink), self.batch // shrink
        return model, torch.optim.SGD(model.parameters(), lr=0.05), (self.draw(rows), torch.randint(CLASSES, (rows,)))


CASES = {
    "mlp": Case(mlp, 256, 16384, lambda rows: torch.randn(rows, 64)),
    "resnet": Case(resnet, 16, 256, lambda rows: torch.randn(rows, 3, 32, 32)),
    "transformer": Case(Transformer, 64, 256, lambda rows: torch.randint(1000, (rows, 64))),
}


def plain_step(model: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor, y: Tensor, parts: int = 1) -> None:
    """The loop that one writes by hand, with or without gradient accumulation."""
    optimizer.zero_grad()
    if parts == 1:
        functional.cross_entropy(model(x), y).backward()
    else:
        for some_x, some_y in zip(x.tensor_split(parts), y.tensor_split(parts), strict=True):
            (functional.cross_entropy(model(some_x), some_y) * (len(some_y) / len(y))).backward()
    optimizer.step()


def largest_difference(model: nn.Module, other: nn.Module) -> float:
    pairs = zip(model.parameters(), other.parameters(), strict=True)
    return float(torch.stack([(one - twin).detach().abs().max() for one, twin in pairs]).max())
