"""The MLP's periodic embeddings of its numbers. tests/unit holds their kernels to plain references."""

import math
import random
from pathlib import Path

import pytest
from conftest import ROLES, make_rows, write_table
from devices import cuda
from test_nets import amounts

MLP = ["--model=mlp", "--set=hidden=16", "--set=learning_rate=0.02", "--threads=1"]
EMBEDDED = [*MLP, "--set=numeric_embeddings=true", "--set=beta2=0.95"]


def test_they_follow_a_wiggle_that_a_plain_net_misses(snug):
    draw = random.Random(1)
    pairs = [(draw.uniform(0, 10), draw.random()) for _ in range(600)]
    data = write_table("waves.csv", [{"x": x, "noise": noise, "y": math.sin(3 * x)} for x, noise in pairs])
    assert snug.train(data, *EMBEDDED, "--epochs=20")["metrics"]["rmse"] < 0.2
    assert snug.train(data, *MLP, "--epochs=20")["metrics"]["rmse"] > 0.5


def test_the_settings_are_a_list_of_layers(snug, data):
    def weights(*words):
        return Path(snug.train(data, "--model=mlp", "--epochs=1", *words)["run"], "model.safetensors").read_bytes()

    listed = weights("--set=layers=periodic, linear 8, silu")
    assert weights("--set=hidden=8", "--set=numeric_embeddings=true", "--set=activation=silu") == listed
    assert weights("--set=layers=periodic, linear 8, silu", "--set=beta2=0.999") == listed
    assert weights("--set=layers=periodic, linear 8, silu", "--set=beta2=0.9") != listed
    assert weights("--set=layers=periodic 0.5, linear 8, silu")[-64:] != listed[-64:]


@pytest.mark.parametrize("features", ["colour", "x,colour"])
def test_categories_and_gaps_pass_by_them(snug, features):
    rows = [{**row, "x": "" if i % 9 == 0 else row["x"]} for i, row in enumerate(make_rows())]
    result = snug.train(write_table("gaps.csv", rows), *EMBEDDED, "--epochs=10", f"--features={features}")
    assert result["metrics"]["r2"] > (0.85 if "x" in features else 0.4)


def test_a_split_batch_and_a_gpu_agree(snug):
    data = write_table("few.csv", make_rows(20))
    words = [data, *EMBEDDED, "--epochs=3", "--set=clip_norm=0.5"]
    whole = amounts(snug, snug.train(*words), data)
    split = snug.train(*words, "--set=micro_batch=3", "--set=recompute=true")
    on_gpu = snug.train(*words, "--device=cuda", "--precision=fp32", env=cuda())
    assert amounts(snug, split, data) == pytest.approx(whole, abs=0.01)
    assert amounts(snug, on_gpu, data) == pytest.approx(whole, abs=0.01)


def test_they_come_first_and_only_in_an_mlp(snug, games):
    saying = "must be the first layer of --model mlp"
    snug.refuses("train", games, "--target=y", "--model=mlp", "--set=layers=linear 4, periodic", saying=saying)
    snug.refuses("train", games, *ROLES, "--model=lstm", "--set=layers=periodic, last", saying=saying)
