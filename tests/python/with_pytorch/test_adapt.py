"""A step under `adapt` trains what the plain loop trains."""

import pickle
from collections import UserDict

import pytest
import snug.torch
import torch
from snug import BadInputError
from torch import nn
from torch.nn import functional
from torch_models import ROWS, Calls, Pair, Record, Twins, mlp, plan_of, rows, sgd


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("seed", range(8))
def test_any_split_of_any_batch_gives_the_same_weights(seed, caplog):
    torch.manual_seed(seed)
    count, micro_batch, last = torch.randint(1, 40, (3,)).tolist()
    twins = Twins(mlp(depth=3), rows(count), micro_batch=micro_batch, recompute=seed % 2 == 1)
    seen = []
    twins.model[-1].register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    twins.agree_on(rows(count), rows(min(last, count)))
    assert max(seen) <= micro_batch
    assert (twins.plan.same_experiment, caplog.text) == (True, "")


def test_a_batch_that_fits_gives_the_plain_loops_bytes():
    twins = Twins(mlp(nn.BatchNorm1d, lambda _: nn.Dropout()), rows())
    assert (twins.plan.micro_batch, twins.plan.recompute, twins.plan.notices) == (ROWS, False, [])
    twins.agree_on(rows(), rows(4), tolerance=0)


class SignDescent(torch.optim.Optimizer):
    def __init__(self, weights):
        super().__init__(weights, {"lr": 0.01})

    def step(self, closure=None):
        loss = closure() if closure else None
        for weight in self.param_groups[0]["params"]:
            weight.data -= 0.01 * weight.grad.sign()
        return loss


OPTIMIZERS = {
    "momentum": lambda weights: torch.optim.SGD(weights, lr=0.1, momentum=0.9, weight_decay=0.01),
    "adam": torch.optim.Adam,
    "fused adamw": lambda weights: torch.optim.AdamW(weights, fused=True),
    "adagrad": torch.optim.Adagrad,
    "adafactor": torch.optim.Adafactor,
    "lbfgs": lambda weights: torch.optim.LBFGS(weights, max_iter=3, line_search_fn="strong_wolfe"),
    "one's own": SignDescent,
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimisers(name):
    twins = Twins(mlp(), rows(), make_optimizer=OPTIMIZERS[name], micro_batch=7)
    assert "assumed" not in str(twins.plan)
    twins.agree_on(rows(), rows(), tolerance=1e-4)


def test_clipping_is_of_the_whole_gradient():
    twins = Twins(mlp(), rows(), micro_batch=4, clip_norm=0.01)
    twins.agree_on(rows(), tolerance=5e-7)
    assert nn.utils.get_total_norm([weight.grad for weight in twins.model.parameters()]) == pytest.approx(0.01, 1e-3)


def test_a_scheduler_steps_once_a_batch():
    model = mlp()
    optimizer = sgd(model.parameters())
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    step = snug.torch.adapt(model, optimizer, functional.cross_entropy, rows(), micro_batch=4, scheduler=scheduler)
    assert scheduler.get_last_lr() == [0.1]
    step(*rows())
    step(*rows(5))
    assert scheduler.get_last_lr() == [0.025]


def spread(model, x):
    return model(**x) if isinstance(x, dict | UserDict) else model(*x)


INPUTS = {
    "tuple": (lambda self, a, b: self.net(a * b), lambda x: (x, x + 1), spread),
    "list, as a loader gives": (lambda self, a, b: self.net(a * b), lambda x: [x, x + 1], spread),
    "one tuple": (lambda self, pair: self.net(pair[0] * pair[1]), lambda x: (x, x + 1), None),
    "one tuple, and a default": (lambda self, pair, k=2: self.net(k * pair.right), lambda x: Pair(x, x + 1), None),
    "keywords": (lambda self, *, a, b: self.net(a - b), lambda x: {"b": x, "a": x * x}, spread),
    "a tokeniser's": (lambda self, a, b=0: self.net(a + b), lambda x: UserDict(a=x), spread),
    "one dict": (lambda self, x: self.net(x["x"] + x["more"][0]), lambda x: {"x": x, "more": [x, None]}, None),
    "dataclass": (lambda self, x: self.net(x.values * x.scale), lambda x: Record(x, 2.5), None),
    "shared": (lambda self, x, w, name: self.net(x @ w * len(name)), lambda x: (x, torch.eye(5), "ab"), spread),
    "strings": (
        lambda self, x, names: self.net(x * torch.tensor([[len(name)] for name in names])),
        lambda x: (x, ["a" * (row % 3) for row in range(len(x))]),
        spread,
    ),
    "numpy": (lambda self, x: self.net(torch.from_numpy(x)), torch.Tensor.numpy, None),
    "ragged": (
        lambda self, items: self.net(torch.stack([item.mean(0) for item in items])),
        lambda x: [row * torch.rand(1 + index % 4, 5) for index, row in enumerate(x)],
        None,
    ),
    "changed in place": (lambda self, x: self.net(x.mul_(2)), lambda x: x, None),
}


@pytest.mark.parametrize("name", INPUTS)
def test_inputs(name):
    forward, wrap, call = INPUTS[name]
    first, short = [(wrap(x), y) for x, y in (rows(), rows(9))]
    twins = Twins(Calls(forward, net=mlp()), first, call=call, micro_batch=4)
    assert twins.plan.notices == []
    twins.agree_on(first, short)


def test_several_inputs_may_come_before_the_target():
    model, (x, y) = Calls(lambda self, a, b: self.net(a * b), net=mlp()), rows()
    expected = functional.cross_entropy(model(x, x), y).item()
    step = snug.torch.adapt(model, sgd(model.parameters()), functional.cross_entropy, (x, x, y), micro_batch=5)
    assert step(x, x, y) == pytest.approx(expected)


def test_dicts_of_outputs_and_targets():
    def loss_fn(output, y):
        return functional.cross_entropy(output["logits"], y["label"]) + (output["size"] - y["size"]).square().mean()

    model = Calls(lambda self, x: {"logits": self.net(x), "size": self.net(x)[:, 0], "name": "a"}, net=mlp())
    x, y = rows()
    batch = x, {"label": y, "size": x[:, 0]}
    twins = Twins(model, batch, loss_fn, micro_batch=6)
    assert twins.plan.notices == []
    twins.agree_on(batch)


def test_a_model_that_computes_its_own_loss():
    model, batch = Calls(lambda self, x: (self.net(x) - x).square().mean(), net=mlp(outputs=5)), (rows()[0], None)
    twins = Twins(model, batch, lambda loss, _: loss, micro_batch=6)
    assert twins.plan.notices == []
    twins.agree_on(batch)


def language_model(layer, call):
    """Its head shares the embedding's weights."""
    model = Calls(call, embedding=nn.Embedding(11, 8), body=layer, head=nn.Linear(8, 11))
    model.head.weight = model.embedding.weight
    return model


def encoder(**keywords):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0, **keywords), 2, enable_nested_tensor=False)


@pytest.mark.parametrize("recompute", [False, True])
def test_an_lstm_with_shared_and_frozen_weights(recompute):
    def forward(self, tokens, state):
        return self.head(self.body(self.embedding(tokens), state)[0][:, -1])

    model = language_model(nn.LSTM(8, 8, 2, batch_first=True), forward)
    model.body.weight_hh_l0.requires_grad_(False)
    batch = (torch.randint(11, (ROWS, 6)), (torch.randn(2, ROWS, 8), torch.randn(2, ROWS, 8))), rows()[1]
    Twins(model, batch, call=spread, micro_batch=5, recompute=recompute).agree_on(batch)


@pytest.mark.parametrize("length", [6, ROWS])
def test_a_transformer_whose_mask_all_rows_share(length):
    def forward(self, tokens, mask):
        return self.head(self.body(self.embedding(tokens[:, :length]), mask)).mean(1)

    tokens, mask = torch.randint(11, (ROWS, length + 1)), nn.Transformer.generate_square_subsequent_mask(length)
    model, batch = language_model(encoder(batch_first=True), forward), ((tokens, mask), tokens[:, 0])
    Twins(model, batch, call=spread, micro_batch=5, recompute=True).agree_on(batch)


def test_time_may_come_first(caplog):
    tokens = torch.randint(11, (6, ROWS))
    model = language_model(encoder(), lambda self, x: self.head(self.body(self.embedding(x)).mean(0)))
    Twins(model, (tokens, tokens[0]), micro_batch=5).agree_on((tokens, tokens[0]))

    def loss_fn(output, y):
        return functional.cross_entropy(output.flatten(0, 1), y.flatten())

    model = language_model(encoder(), lambda self, x: self.head(self.body(self.embedding(x))))
    Twins(model, (tokens, tokens), loss_fn, micro_batch=5, batch_dim=1).agree_on((tokens, tokens))
    assert caplog.text == ""
    assert not plan_of(model, (tokens, tokens), loss_fn, micro_batch=3).same_experiment


def test_sparse_gradients():
    batch = torch.randint(1000, (ROWS, 4)), rows()[1]
    twins = Twins(nn.EmbeddingBag(1000, 30, sparse=True), batch, micro_batch=5)
    twins.agree_on(batch)
    assert twins.plan.bytes < 1.9 * 120_000


def test_a_larger_batch_or_row_or_model_is_planned_afresh():
    model = Calls(lambda self, x: self.net(x).mean(1), net=mlp(width=64))
    model.net[0].requires_grad_(False)
    short, long, many = (
        (torch.randn(count, length, 5), rows(count)[1]) for count, length in ((8, 4), (8, 80), (64, 80))
    )
    twins = Twins(model, short, memory="300K")
    assert twins.plan.micro_batch == 8
    twins.agree_on(long)
    assert twins.step.plan.micro_batch < 8
    twins.agree_on(short)
    assert twins.step.plan == twins.plan
    twins.agree_on(many)
    frozen = twins.step.plan
    assert frozen.batch_size == 64
    for each in (twins.model, twins.plain):
        each.requires_grad_()
    twins.agree_on(many)
    assert twins.step.plan.bytes != frozen.bytes


def test_recomputation_leaves_the_model_as_it_was():
    twins = Twins(mlp(depth=4), rows(), recompute=True)
    calls = []
    hook = twins.model[0].register_forward_pre_hook(lambda *_: calls.append(1))
    twins.agree_on(rows())
    hook.remove()
    assert len(calls) == 2
    assert list(pickle.loads(pickle.dumps(twins.model)).state_dict()) == list(twins.plain.state_dict())
    assert not any("forward" in vars(module) for module in twins.model.modules())


@pytest.mark.parametrize(("precision", "narrow_type"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_mixed_precision(precision, narrow_type):
    twins, types = Twins(mlp(), rows(), micro_batch=6, precision=precision, clip_norm=0.1), set()
    twins.model.register_forward_hook(lambda _, inputs, output: types.add(output.dtype))
    twins.agree_on(rows(), tolerance=3e-3)
    assert (twins.plan.precision, types) == (precision, {narrow_type})
    assert (twins.step.scaler is not None) == (precision == "fp16")


def test_an_overflow_in_fp16_skips_the_step():
    twins, (x, y) = Twins(mlp(), rows(), micro_batch=6, precision="fp16"), rows()
    scale = twins.step.scaler.get_scale()
    twins.step(x * torch.inf, y)
    torch.testing.assert_close(twins.model.state_dict(), twins.plain.state_dict(), atol=0, rtol=0)
    assert twins.step.scaler.get_scale() == scale / 2


def test_cudas_arithmetic_is_set_only_during_a_step():
    twins, seen = Twins(mlp(), rows()), []
    twins.step.sets_arithmetic = True
    twins.model.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision))
    twins.agree_on(rows())
    assert (seen, torch.backends.cudnn.conv.fp32_precision) == (["ieee"], "tf32")


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_a_scripted_model():
    twins = Twins(mlp(), rows())
    twins.step = snug.torch.adapt(torch.jit.script(twins.model), twins.optimizer, twins.loss_fn, rows(), micro_batch=8)
    twins.agree_on(rows())


def test_a_compiled_model():
    twins = Twins(torch.compile(mlp(), backend="eager"), rows(), micro_batch=8)
    twins.agree_on(rows())
    assert "recompute no: the model is compiled" in str(twins.plan)


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"example": torch.zeros(4, 5)}, r"a batch is \(x, y\)"),
        ({"example": (torch.zeros(4, 5), torch.zeros(7))}, r"shapes \[\(4, 5\)\], and y of \[\(7,\)\]"),
        ({"example": (torch.zeros(4, 6), torch.zeros(4))}, "failed on a few rows.*shapes cannot be multiplied"),
        ({"loss_fn": nn.CrossEntropyLoss(reduction="none")}, "mean loss"),
        ({"loss_fn": lambda output, y: output.detach().sum()}, "nothing to train"),
        ({"model": nn.LazyLinear(3)}, "lazy layers"),
        ({"memory": "lots"}, "a size such as"),
        ({"precision": "fp8"}, "fp8"),
        ({"micro_batch": 0}, "micro_batch"),
        ({"clip_norm": 0}, "above 0"),
        ({"machine": "t4"}, "only plan"),
        ({"model": nn.Linear(5, 3), "recompute": True}, "no block of layers"),
        ({"model": mlp(nn.BatchNorm1d), "micro_batch": 1}, "at least 3"),
    ],
)
def test_bad_input(changes, saying):
    arguments = {"model": mlp(), "loss_fn": functional.cross_entropy, "example": rows()} | changes
    with pytest.raises(BadInputError, match=saying):
        snug.torch.adapt(optimizer=sgd(arguments["model"].parameters()), **arguments)


def test_a_bad_keyword_or_batch():
    with pytest.raises(TypeError, match=r"does not take max_norm.*clip_norm"):
        Twins(mlp(), rows(), max_norm=1)
    with pytest.raises(BadInputError, match=r"\[7, 8\]"):
        Twins(mlp(), rows(), micro_batch=4).step(rows(8)[0], rows(7)[1])
