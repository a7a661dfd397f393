"""`backbone=`, from a frame."""

import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import snug
from conftest import ROOT
from snug.sklearn import SnugRegressor

sys.path.append(str(ROOT / "tests" / "cli"))
from tiny_resnet import write_backbone


@pytest.fixture
def photos():
    """y tells which of six photos is in `front`."""
    files, draw = (
        np.array([str(path) for path in sorted((ROOT / "tests/pytorch/photos").iterdir())]),
        np.random.default_rng(1),
    )
    front = draw.integers(len(files), size=90)
    return pd.DataFrame({"front": files[front], "back": draw.choice(files, 90), "y": 1.5 * front})


@pytest.mark.parametrize(
    "settings",
    [{"image": ["front", "back"], "model": "linear"}, {"image": "front", "model": "cnn", "epochs": 1}],
    ids=["frozen", "tuned"],
)
def test_a_pickle_predicts_without_the_run_or_the_backbone(photos, settings):
    backbone = write_backbone("net", width=2, side=16)
    run = snug.train(photos, "y", backbone=backbone, task="regression", out="run", threads=1, **settings)
    expected = np.asarray(run.predict(photos))
    assert len(np.unique(expected)) >= 6
    pickled = pickle.dumps(run)
    shutil.rmtree("run")
    shutil.rmtree(backbone)
    np.testing.assert_array_equal(pickle.loads(pickled).predict(photos), expected)


def test_an_estimator_credits_the_image_columns(photos):
    model = SnugRegressor(image=["front", "back"], backbone=write_backbone("net", width=2, side=16))
    model.fit(photos[["back", "front"]], photos["y"])
    assert model.score(photos[["back", "front"]], photos["y"]) > 0.9
    assert model.feature_importances_[1] > 0.9
