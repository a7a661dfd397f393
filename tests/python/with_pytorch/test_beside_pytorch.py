"""snug's own models, in a process that has PyTorch loaded."""

import pytest
import snug
import torch

NET = {"model": "mlp", "hidden": [16, 8], "epochs": 3, "threads": 1}


def test_it_lives_beside_pytorch(frame):
    weights = torch.ones(256, 256, device=snug.detect().torch_device)

    def by_autograd(outputs, labels):
        guess = torch.tensor(outputs[:, 0], requires_grad=True)
        losses = (guess - torch.from_numpy(labels)) ** 2
        losses.sum().backward()
        return losses.detach().numpy(), guess.grad.numpy()

    for model in ("trees", "xgboost", "lightgbm"):
        assert (weights @ weights)[0, 0] == 256
        assert snug.train(frame, "y", model=model)["metrics"]["r2"] > 0.9
    assert snug.train(frame, "y", loss=by_autograd, **NET)["metrics"] == pytest.approx(
        snug.train(frame, "y", **NET)["metrics"], rel=1e-4
    )
