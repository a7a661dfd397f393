"""Running out of memory all the same, alone and under DDP."""

import multiprocessing

import pytest
import snug.torch
import torch
from snug import DoesNotFitError
from torch import distributed, nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel
from torch_models import Twins, mlp, rows, sgd


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def as_cuda_does():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def as_mps_does():
    raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)")


def on_the_cpu():
    torch.empty(1 << 60, dtype=torch.uint8)


def fail_beyond(most_rows, layer, fail=as_cuda_does):
    """In the backward pass, once later layers have their gradients."""

    def watch(_, inputs, output):
        if len(output) > most_rows:
            output.register_hook(lambda _: fail())

    layer.register_forward_hook(watch)


@pytest.mark.parametrize("fail", [as_cuda_does, as_mps_does, on_the_cpu])
def test_the_whole_batch_is_replayed_in_smaller_parts(fail, caplog):
    twins = Twins(mlp(), rows())
    fail_beyond(6, twins.model[0], fail)
    twins.agree_on(rows(), rows(), rows(40))
    assert caplog.messages == [
        "memory ran out with micro-batches of 23; the whole batch is replayed in micro-batches of 11",
        "memory ran out with micro-batches of 8; the whole batch is replayed in micro-batches of 4",
    ]
    assert twins.step.plan.micro_batch <= 4


def test_a_later_part_may_fail():
    twins, calls = Twins(mlp(), rows(), micro_batch=8), []
    twins.model.register_forward_hook(lambda *_: as_cuda_does() if calls.append(1) or len(calls) == 3 else None)
    twins.agree_on(rows())
    assert "micro-batch 4: after memory ran out" in twins.step.plan.reasons


def test_batch_norm_is_replayed_with_recomputation_and_the_same_draws(caplog):
    twins, calls = Twins(mlp(nn.BatchNorm1d, lambda _: nn.Dropout(), depth=9), rows(200)), []
    twins.model.register_forward_hook(lambda *_: as_cuda_does() if calls.append(1) or len(calls) == 1 else None)
    twins.agree_on(rows(200))
    assert "micro-batches of 200, with recomputation" in caplog.text
    fail_beyond(100, twins.model[-1])
    twins.step(*rows(200))
    assert "splitting changes the experiment: batch norm" in caplog.messages[-1]


def test_it_gives_up_with_nothing_changed():
    twins = Twins(mlp(nn.BatchNorm1d), rows())
    fail_beyond(0, twins.model[0])
    with pytest.raises(DoesNotFitError, match="nothing needs less"):
        twins.step(*rows())
    torch.testing.assert_close(twins.model.state_dict(), twins.plain.state_dict(), atol=0, rtol=0)


def test_other_errors_are_not_retried():
    twins = Twins(mlp(), rows())
    fail_beyond(6, twins.model[0], lambda: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="size"):
        twins.step(*rows())
    assert twins.step.plan == twins.plan


def rmse(output, y):
    return (output[:, 0] - y).square().mean().sqrt()


def share_a_weight_that_only_the_loss_reads():
    net, (x, y) = mlp(), rows()
    net.scale = nn.Parameter(torch.ones(()))
    model = DistributedDataParallel(net)

    def loss_fn(output, y):
        return rmse(output * net.scale, y)

    loss_fn(model(x), y).backward()
    expected = [weight.grad.clone() for weight in net.parameters()]
    snug.torch.adapt(model, sgd(model.parameters()), loss_fn, (x, y), micro_batch=5)(x, y)
    torch.testing.assert_close([weight.grad for weight in net.parameters()], expected)


def train_as_rank(rank, store):
    """The ranks split differently, and the second runs out of memory. Each loss is held to plain DDP."""
    distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    for loss_fn in (nn.CrossEntropyLoss(ignore_index=0), functional.cross_entropy, rmse):
        models = []
        for _ in range(2):
            torch.manual_seed(0)
            models.append(DistributedDataParallel(mlp(lambda width: nn.BatchNorm1d(width).eval())))
        (model, plain), exchanges = models, []
        model.register_comm_hook(exchanges, lambda seen, bucket: seen.append(1) or allreduce_hook(None, bucket))
        torch.manual_seed(rank)
        step = snug.torch.adapt(model, sgd(model.parameters()), loss_fn, rows(), micro_batch=(5, 23)[rank])
        assert exchanges == []
        model.module.register_forward_hook(lambda _, x, output: as_cuda_does() if len(output) > 12 else None)
        optimizer = sgd(plain.parameters())
        for x, y in (rows(), rows(), rows(7)):
            step(x, y)
            optimizer.zero_grad()
            loss_fn(plain(x), y).backward()
            optimizer.step()
        torch.testing.assert_close(model.state_dict(), plain.state_dict())
        assert (len(exchanges), step.plan.micro_batch) == (3, (5, 11)[rank])
    share_a_weight_that_only_the_loss_reads()
    distributed.destroy_process_group()


def test_ddp_exchanges_gradients_once_a_step(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    spawner = multiprocessing.get_context("spawn")
    ranks = [spawner.Process(target=train_as_rank, args=(rank, tmp_path / "store")) for rank in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(300)
        rank.kill()
    assert [rank.exitcode for rank in ranks] == [0, 0]
