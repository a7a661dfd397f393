"""Trains a PyTorch model of one's own in 24 MiB, with batches of 2,048 that would need more."""

import snug.torch
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
series = torch.randn(5000, 24, 1)
data = TensorDataset(series, series[:, -3:, 0].sum(1))


class Forecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(1, 16, batch_first=True), nn.Linear(16, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x)[0][:, -1])[:, 0]


model = Forecaster()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)
step = snug.torch.adapt(model, optimizer, nn.MSELoss(), example=data[:2048], memory="24M", clip_norm=1.0)
print(step.plan)

loader = DataLoader(data, batch_size=2048, shuffle=True, **step.plan.loader_options)
for epoch in range(6):
    losses = [step(x, y) for x, y in loader]
    print(f"epoch {epoch + 1}: loss {sum(losses) / len(losses):.3f}")
