"""A snug MLP as a PyTorch module: `net = SnugMlp("runs/homes/model.safetensors")`, then `net.predict(features)`.

`features` is float32 [rows, features], as "Using a model elsewhere" in docs/formats.md describes.
"""

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

BUFFERS = ("number_columns", "gap_columns", "number_mean", "number_scale", "target_mean", "target_scale")


class SnugMlp(nn.Module):
    def __init__(self, path: str) -> None:
        super().__init__()
        weights = load_file(path)
        with safe_open(path, "pt") as file:
            design = file.metadata()

        def shapes(prefix: str) -> list[torch.Size]:
            count = sum(name.startswith(prefix) and name.endswith(".weight") for name in weights)
            return [weights[f"{prefix}.{index}.weight"].shape for index in range(count)]

        self.embeddings = nn.ModuleList(nn.Embedding(*shape) for shape in shapes("embeddings"))
        self.layers = nn.ModuleList(nn.Linear(shape[1], shape[0]) for shape in shapes("layers"))
        self.norms = nn.ModuleList(nn.LayerNorm(shape) for shape in shapes("norms"))
        self.head = nn.Linear(*reversed(weights["head.weight"].shape))
        self.residual = design["residual"] == "true"
        for name in BUFFERS:
            self.register_buffer(name, torch.empty_like(weights[name]))
        self.load_state_dict(weights)

    def encode(self, features: Tensor) -> Tensor:
        numbers = self.number_columns.long()
        z = (features[:, numbers] - self.number_mean) / self.number_scale
        parts = [(z / (1 + (z / 3) ** 2).sqrt()).nan_to_num(0), features[:, self.gap_columns.long()].isnan().float()]
        categories = [column for column in range(features.shape[1]) if column not in numbers]
        for column, embedding in zip(categories, self.embeddings, strict=True):
            parts.append(embedding(features[:, column].nan_to_num(embedding.num_embeddings - 1).long()))
        return torch.cat(parts, dim=1)

    def forward(self, features: Tensor) -> Tensor:
        """The standardised amount, or each class's logit."""
        x = self.encode(features)
        for index, layer in enumerate(self.layers):
            y = (self.norms[index](layer(x)) if self.norms else layer(x)).relu()
            x = y + x if self.residual and index > 0 and y.shape == x.shape else y
        return self.head(x)

    def predict(self, features: Tensor) -> Tensor:
        """The amount, or each class's probability."""
        outputs = self(features)
        return outputs * self.target_scale + self.target_mean if outputs.shape[1] == 1 else outputs.softmax(1)
