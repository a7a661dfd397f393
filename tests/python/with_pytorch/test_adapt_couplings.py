"""Models and losses that a plain split would change."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_models import Calls, Twins, mlp, plan_of, rows


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def most_of_the_need(model, batch, *loss_fn):
    return plan_of(model, batch, *loss_fn).bytes * 3 // 4


def test_batch_norm_is_recomputed_whole_with_its_statistics_updated_once(caplog):
    model, batch = mlp(nn.BatchNorm1d, lambda _: nn.Dropout(), depth=9), rows(512)
    twins = Twins(model, batch, memory=most_of_the_need(model, batch))
    assert (twins.plan.micro_batch, twins.plan.recompute, twins.plan.same_experiment) == (512, True, True)
    assert "recompute yes: it keeps the batch whole, as batch norm" in str(twins.plan)
    twins.agree_on(batch, rows(100))
    assert (model[1].num_batches_tracked, caplog.text) == (2, "")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_short_chain_is_recomputed_in_its_best_parts(in_place):
    model, batch = mlp(nn.BatchNorm1d, width=64, depth=6), rows(2048)
    for index in range(2, len(model), 3):
        model[index] = nn.ReLU(in_place)
    twins = Twins(model, batch, memory=plan_of(model, batch).bytes * 2 // 3)
    assert (twins.plan.micro_batch, twins.plan.recompute) == (2048, True)
    twins.agree_on(batch)


def test_a_split_of_batch_norm_is_reported_with_the_memory_that_would_avoid_it(caplog):
    model, batch = mlp(nn.BatchNorm1d, width=64), rows(1024)
    plan = plan_of(model, batch, memory="300K")
    assert not plan.same_experiment
    assert caplog.messages == plan.notices == plan.reasons[-1:]
    assert 'splitting changes the experiment: batch norm ("1" and 1 more)' in caplog.text
    assert plan_of(model, batch, memory=plan.notices[0].partition("needs ")[2]).same_experiment


def test_batch_norm_never_gets_a_lone_row():
    twins, seen = Twins(mlp(nn.BatchNorm1d), rows(8), micro_batch=2), []
    twins.model.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    twins.step(*rows(7))
    assert seen == [3, 2, 2]


@pytest.mark.parametrize("frozen", ["", "1"])
def test_frozen_batch_norm_changes_nothing_until_it_trains(frozen, caplog):
    model = mlp(nn.BatchNorm1d, depth=1)
    model.get_submodule(frozen).eval()
    twins = Twins(model, rows(), micro_batch=6)
    twins.agree_on(rows())
    assert caplog.text == ""
    twins.model.train()
    twins.step(*rows())
    assert "batch norm" in caplog.text


def test_a_model_that_mixes_rows_is_found_through_its_dropout():
    net = mlp(lambda _: nn.Dropout(), lambda width: nn.GroupNorm(2, width))
    assert plan_of(net, rows(), micro_batch=6).notices == []
    centring = Calls(lambda self, x: self.net(x - x.mean(0)), net=net)
    assert "depends on the other rows" in plan_of(centring, rows(), micro_batch=6).notices[0]


def test_an_embedding_that_counts_its_rows_is_reported():
    model, batch = nn.Embedding(3, 3, scale_grad_by_freq=True), (rows()[1], rows()[1])
    assert not plan_of(model, batch, micro_batch=6).same_experiment


def test_a_packed_lstm_with_dropout_does_not_mix_rows():
    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return self.lstm(packed)[1][0][-1]

    model = Calls(forward, lstm=nn.LSTM(5, 8, 2, dropout=0.5, batch_first=True))
    batch = (torch.randn(23, 9, 5), 1 + (3 + 4 * torch.arange(23)) % 9), rows()[1]
    assert plan_of(model, batch, micro_batch=6).notices == []
    assert model.lstm.training


def test_a_buffer_that_each_call_updates():
    model = mlp(depth=4)
    nn.utils.parametrizations.spectral_norm(model[2], n_power_iterations=1)
    nn.init.normal_(model[2].parametrizations.weight.original)
    assert 'updates its buffer "2.param' in plan_of(model, rows(), micro_batch=6).notices[0]
    Twins(model, rows(), recompute=True).agree_on(rows(), rows())


def padded(count, label):
    """The first two micro-batches have only padding."""
    x, y = rows(count)
    return x, torch.where((torch.arange(count) < 9) | (torch.rand(count) < 0.3), label, y)


COUNTED = {
    "padding": (functional.cross_entropy, -100),
    "an ignored class": (nn.CrossEntropyLoss(ignore_index=0), 0),
    "class weights": (lambda output, y: functional.nll_loss(output, y, torch.tensor([0.1, 1.0, 5.0])), 0),
}


@pytest.mark.parametrize("name", COUNTED)
def test_parts_are_weighted_by_the_targets_that_count(name, caplog):
    loss_fn, label = COUNTED[name]
    twins = Twins(mlp(), padded(23, label), loss_fn, micro_batch=4)
    twins.agree_on(padded(23, label), [part.flip(0) for part in padded(23, label)])
    assert twins.plan.same_experiment
    assert "ignores some targets or weights their classes: each part is weighted" in caplog.text


def test_padding_that_the_example_lacked():
    Twins(mlp(), rows(), micro_batch=4).agree_on(padded(23, -100))
    Twins(mlp(), rows(), nn.CrossEntropyLoss(ignore_index=7, label_smoothing=0.1), micro_batch=4).agree_on(
        padded(23, 7)
    )

    def with_a_penalty(output, y):
        return functional.cross_entropy(output, y, ignore_index=7) + output.square().mean()

    Twins(mlp(), rows(), with_a_penalty, micro_batch=4).agree_on(padded(23, 7))

    def masked(output, y):
        return functional.cross_entropy(output, y, reduction="none").sum() / (y >= 0).sum()

    Twins(mlp(), rows(), masked, micro_batch=4, loss_couples_rows=True).agree_on(padded(23, -100))


def sharpe(output, y):
    gains = output[:, 0].tanh() * (y - 1)
    return -gains.mean() / gains.std()


COUPLED = {
    "sharpe": sharpe,
    "rmse": lambda output, y: (output[:, 0] - y).square().mean().sqrt(),
    "sum": lambda output, y: functional.cross_entropy(output, y, reduction="sum") / 20,
    "contrastive": lambda output, _: functional.cross_entropy(output @ output.flip(1).T, torch.arange(len(output))),
    "masked": lambda output, y: output[y > 0].square().mean(),
}


@pytest.mark.parametrize("name", COUPLED)
def test_a_coupled_loss_is_given_the_whole_batchs_outputs(name, caplog):
    twins = Twins(mlp(), rows(), COUPLED[name], micro_batch=4)
    twins.agree_on(rows(), rows(9))
    assert twins.plan.same_experiment
    assert "the loss couples its rows" in caplog.text


def test_the_second_pass_repeats_the_dropout_and_reaches_shared_outputs():
    def forward(self, x):
        return self.net(x), self.temperature.exp()

    def loss_fn(output, y):
        return sharpe(output[0] * output[1], y) + model.net[0].weight.square().sum()

    model = Calls(forward, net=mlp(lambda _: nn.Dropout()), temperature=nn.Parameter(torch.ones(())))
    twins, (x, y) = Twins(model, rows(), loss_fn, micro_batch=12), rows()
    torch.manual_seed(1)
    output = torch.cat([model.net(x[:12]), model.net(x[12:])]), model.temperature.exp()
    expected = torch.autograd.grad(loss_fn(output, y), list(model.parameters()))
    torch.manual_seed(1)
    twins.step(x, y)
    torch.testing.assert_close([weight.grad for weight in model.parameters()], list(expected))


def test_recomputation_is_preferred_for_a_coupled_loss(caplog):
    model, batch = mlp(depth=12), rows(512)
    twins = Twins(model, batch, sharpe, memory=most_of_the_need(model, batch, sharpe))
    assert (twins.plan.micro_batch, twins.plan.recompute, caplog.text) == (512, True, "")
    twins.agree_on(batch)


def test_a_coupled_loss_that_cannot_be_kept_whole_is_reported():
    too_large = plan_of(mlp(), rows(2000), COUPLED["contrastive"], memory="4M")
    inside = Calls(lambda self, x, y: sharpe(self.net(x), y), net=mlp())
    for plan in (too_large, plan_of(inside, (rows(), None), lambda loss, _: loss, micro_batch=6)):
        assert not plan.same_experiment
        assert "splitting changes the experiment: the loss couples its rows" in plan.notices[0]
    assert 300 < too_large.micro_batch < 600


def test_a_loss_that_cannot_be_checked_is_reported():
    model = Calls(lambda self, x: self.net(x).square().mean(), net=mlp(lambda _: nn.Dropout()))
    assert "could not be checked" in plan_of(model, (rows()[0], None), lambda loss, _: loss, micro_batch=6).notices[0]


@pytest.mark.parametrize(
    "loss_fn",
    [
        nn.CrossEntropyLoss(label_smoothing=0.1),
        lambda output, y: functional.binary_cross_entropy(output[:, 0], (y > 0).float()),
        lambda output, y: functional.l1_loss(output[:, :1].squeeze(), y.float()),
        lambda output, y: functional.kl_div(output.log(), functional.one_hot(y, 3).float(), reduction="batchmean"),
    ],
)
def test_a_mean_of_rows_is_not_reported(loss_fn):
    assert plan_of(nn.Sequential(mlp(), nn.Softmax(1)), rows(300), loss_fn, micro_batch=6).notices == []
