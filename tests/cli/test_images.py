"""Images: decoding them, training on them, and fine-tuning."""

import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, day, unsanitised, write_table
from devices import cuda
from PIL import Image, ImageDraw
from test_nets import amounts, model_bytes, tensors
from test_resuming import interrupt

SMALL = ["--model=cnn", "--image=photo", "--set=image_size=12", "--set=channels=8,8", "--set=hidden=16"]


def make_photos(folder, count=160, seed=1, side=24):
    """y follows the size of a square in the photo, and x."""
    draw, rows = random.Random(seed), []
    Path(folder, "photos").mkdir(parents=True, exist_ok=True)
    for index in range(count):
        size, x, name = draw.randrange(3, 17), draw.random(), f"photos/{index}.{'png' if index % 2 else 'jpg'}"
        left, top = draw.randrange(2, 22 - size), draw.randrange(2, 22 - size)
        image = Image.new("RGB", (24, 24), (30, 60, 30))
        ImageDraw.Draw(image).rectangle([left, top, left + size, top + size], (250, 200, 90))
        image.resize((side, side)).save(Path(folder, name))
        rows.append({"photo": name, "x": round(x, 2), "y": round(size + 5 * x, 2)})
    return rows


@pytest.fixture
def photos(snug):
    return write_table("set/table.csv", make_photos("set"))


def test_the_photos_add_to_the_columns(snug, photos):
    result = snug.train(photos, *SMALL, "--epochs=60", "--set=lr=0.01")
    assert result["metrics"]["r2"] > 0.85 > 0.3 > result["columns_alone"]["r2"]
    assert "The images help" in Path(result["run"], "report.html").read_text()


def test_classes_from_photos_alone_with_a_table_elsewhere_to_validate(snug):
    for folder, seed in (("set", 1), ("other", 2)):
        write_table(
            f"{folder}/table.csv",
            [
                {"photo": row["photo"], "y": "big" if row["y"] - 5 * row["x"] > 9.5 else "small"}
                for row in make_photos(folder, seed=seed)
            ],
        )
    result = snug.train("set/table.csv", *SMALL, "--epochs=40", "--set=lr=0.01", "--valid=other/table.csv", "--refit")
    assert result["metrics"]["accuracy"] > 0.85
    rows = snug.predict(result, "other/table.csv", "--keep=y")
    assert sum(row["y"] == row["prediction"] for row in rows) > 0.85 * len(rows)


def picture():
    image = Image.new("RGB", (48, 48), (200, 40, 40))
    ImageDraw.Draw(image).rectangle([0, 0, 23, 15], (20, 220, 60))
    ImageDraw.Draw(image).rectangle([32, 24, 47, 47], (250, 250, 250))
    return image


@pytest.fixture
def seen(snug, photos):
    """What a random linear map makes of each file's pixels."""
    run = snug.train(photos, *SMALL[:3], "--set=layers=flatten", "--drop=x", "--epochs=1", "--set=lr=1e-30")
    return lambda *names: amounts(snug, run, write_table("look.csv", [{"photo": name} for name in names]))


def test_every_kind_of_file_gives_upright_rgb(seen):
    image, undone = picture(), {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}
    image.save("plain.png")
    for orientation, turn in undone.items():
        exif = Image.Exif()
        exif[0x112] = orientation
        image.transpose(turn).save(f"turned{orientation}.jpg", exif=exif, quality=100, subsampling=0)
        image.transpose(turn).save(f"unturned{orientation}.png")
    image.save("progressive.jpg", progressive=True, quality=100, subsampling=0)
    image.convert("CMYK").save("cmyk.jpg", quality=100)
    image.quantize().save("palette.png")
    image.resize((480, 240), Image.NEAREST).save("large.jpg", quality=100, subsampling=0)
    clear = image.convert("RGBA")
    ImageDraw.Draw(clear).rectangle([32, 24, 47, 47], (0, 0, 0, 0))
    clear.save("clear.png")
    Path("misnamed.jpg").write_bytes(Path("plain.png").read_bytes())
    (wanted,), others = seen("plain.png"), seen(*(f"unturned{each}.png" for each in undone))
    allowed = min(abs(value - wanted) for value in others) / 2
    same = [
        "progressive.jpg",
        "cmyk.jpg",
        "palette.png",
        "large.jpg",
        "clear.png",
        "misnamed.jpg",
        *(f"turned{each}.jpg" for each in undone),
    ]
    assert seen(*same) == pytest.approx([wanted] * len(same), abs=allowed)

    grey = image.convert("L")
    grey.convert("RGB").save("grey_rgb.png")
    grey.save("grey.png")
    grey.save("grey.jpg", quality=100)
    for name, extra in (("deep.png", 0), ("deeper.png", 100)):
        Image.frombytes(
            "I;16", grey.size, b"".join((257 * level + extra).to_bytes(2, "little") for level in grey.tobytes())
        ).save(name)
    wanted, narrow, deep, deeper, lossy = seen("grey_rgb.png", "grey.png", "deep.png", "deeper.png", "grey.jpg")
    assert wanted == narrow == deep != deeper
    assert lossy == pytest.approx(wanted, abs=allowed)


@pytest.mark.parametrize(
    ("name", "change", "saying"),
    [
        ("4.jpg", lambda content: content[:-30], "4.jpg is cut short"),
        ("5.png", lambda content: content[:-40], "5.png is cut short"),
        ("5.png", lambda content: content[:60] + bytes(9) + content[69:], "5.png is not a readable PNG"),
        ("4.jpg", lambda content: content[:20] + bytes(300), "4.jpg is"),
        ("4.jpg", lambda content: b"GIF89a", "4.jpg is neither a JPEG nor a PNG"),
        ("4.jpg", lambda content: b"", "4.jpg is empty"),
        ("4.jpg", None, "4.jpg: No such file"),
    ],
)
def test_a_bad_file_is_named_before_training(snug, photos, name, change, saying):
    path = Path("set/photos", name)
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    snug.refuses("train", photos, "--target=y", *SMALL, saying=saying)
    assert "epoch" not in snug.last.stderr


def test_flags_that_do_not_suit(snug, photos):
    words = ["train", photos, "--target=y"]
    snug.refuses(*words, "--model=cnn", saying="needs --image")
    snug.refuses(*words, "--image=photo", saying="needs --model cnn")
    snug.refuses(*words, *SMALL, "--set=freeze=true", saying="needs --init-from")
    snug.refuses(*words, *SMALL, "--init-from=nowhere", saying="--init-from")
    snug.refuses(*words, *SMALL, "--query=SELECT NULL AS photo, y FROM data", saying="path is missing")


@unsanitised
def test_streaming_keeps_the_budget_and_the_bytes(snug):
    flags = [write_table("set/table.csv", make_photos("set", 600)), *SMALL, "--set=image_size=48", "--epochs=1"]
    cached = snug.train(*flags)
    budget = cached["plan"]["bytes"] - (6 << 20)
    streamed = snug.train(*flags, "--memory", budget, "--num-workers=1")
    assert (cached["plan"]["images_cached"], streamed["plan"]["images_cached"]) == (True, False)
    assert streamed["peak_bytes"] <= budget
    assert model_bytes(streamed) == model_bytes(cached)


def test_flips_and_crops_follow_the_seed_and_not_the_device_or_the_split(snug, photos):
    flags = [photos, *SMALL, "--epochs=2", "--set=optimizer=sgd", "--precision=fp32"]
    wanted = tensors(snug.train(*flags))["convs.0.weight"]
    for more in (["--threads=3", "--set=micro_batch=5"], ["--use-gpu", "--memory=300K", "--num-workers=2"]):
        assert tensors(snug.train(*flags, *more, env=cuda()))["convs.0.weight"] == pytest.approx(wanted, abs=1e-4)
    assert tensors(snug.train(*flags, "--set=augment=false"))["convs.0.weight"] != pytest.approx(wanted, abs=1e-4)


def test_resuming_gives_the_same_bytes_and_refuses_a_changed_photo(snug, photos):
    words = [photos, "--target=y", *SMALL, "--epochs=20"]
    unbroken = snug.json("train", *words)
    assert interrupt(snug, words, signal.SIGTERM) == 128 + signal.SIGTERM
    content = Path("set/photos/1.png").read_bytes()
    picture().save("set/photos/1.png")
    snug.refuses("train", "--resume-from=run", saying="(the images)")
    Path("set/photos/1.png").write_bytes(content)
    resumed = snug.json("train", "--resume-from=run")
    assert (model_bytes(resumed), resumed["columns_alone"]) == (model_bytes(unbroken), unbroken["columns_alone"])


def test_fine_tuning(snug, photos):
    first = snug.train(photos, *SMALL, "--epochs=30", "--set=lr=0.01")
    rows = [{"photo": row["photo"], "y": "ab"[row["y"] - 5 * row["x"] > 9.5]} for row in make_photos("other", seed=2)]
    flags = [write_table("other/table.csv", rows), *SMALL, "--epochs=8", "--set=lr=0.01", "--init-from", first["run"]]
    frozen = snug.train(*flags, "--set=freeze=true")
    assert "start afresh: layers.0.weight, head.weight" in snug.last.stderr
    free, before = tensors(snug.train(*flags)), tensors(first)
    for name in (name for name in before if name.startswith("conv")):
        assert tensors(frozen)[name] == before[name] != free[name]
    assert frozen["metrics"]["logloss"] < snug.train(*flags[:-2])["metrics"]["logloss"]
    snug.refuses(
        "train", *flags, "--target=y", "--set=freeze=true", "--set=channels=8,16", saying="freeze needs every layer"
    )


def test_a_backtest_sees_each_rows_own_photo(snug):
    rows = [{**row, "day": day(index)} for index, row in enumerate(make_photos("set"))]
    table = write_table("set/table.csv", rows[::-1])
    result = snug.backtest(
        table,
        "--target=y",
        "--time=day",
        "--known=x",
        *SMALL,
        "--epochs=60",
        "--set=lr=0.01",
        "--recalibrate-days=0",
        "--save-models",
    )
    assert result["metrics"]["r2"] > 0.6
    slate = [
        {"photo": row["photo"], "x": 0.5, "day": day(170)}
        for row in sorted(rows, key=lambda row: 5 * row["x"] - row["y"])[::159]
    ]
    large, small = amounts(snug, result, write_table("set/slate.csv", slate))
    assert large > small + 6


@unsanitised
def test_houses(snug, real_data):
    subprocess.run(
        [sys.executable, ROOT / "examples/make_homes_table.py", real_data / "houses", "homes.csv"], check=True
    )
    result = snug.train("homes.csv", *SMALL, "--categorical=zip_code", "--epochs=20", "--set=lr=0.005", target="price")
    assert result["metrics"]["r2"] > 0.3
    names = [path.name for path in (real_data / "houses/original").iterdir()]
    rows = [
        {"photo": real_data / "houses" / kind / name, "bedrooms": 3, "bathrooms": 2, "area": 2000, "zip_code": 85255}
        for kind in ("original", "frontal")
        for name in names
    ]
    found = amounts(snug, result, write_table("both.csv", rows))
    assert found[: len(names)] == pytest.approx(found[len(names) :], rel=0.02)
    assert json.loads(Path(result["run"], "run.json").read_text())["images"]["files"] == 535
