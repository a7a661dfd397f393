"""The networks behind --backbone, through tests/unit/embed_images.c: their files, their images and their features."""

import array
import json
import math
import random
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, write_table
from devices import POCL, cuda
from PIL import Image, ImageOps
from test_nets import tensors as saved_tensors
from tiny_resnet import make_config, make_photo, make_tensors, safetensors, write_backbone

REFERENCES = [json.loads(line) for line in (ROOT / "tests/pytorch/resnet_reference.jsonl").read_text().splitlines()]
MIB = 1 << 20


@pytest.fixture
def program(snug):
    snug.program = BUILD / "embed_images"
    make_photo().save("photo.png")
    return snug


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    return [write_backbone(tmp_path_factory.mktemp("backbone"), **case["backbone"]) for case in REFERENCES]


@pytest.fixture(scope="module")
def tensors():
    return make_tensors(width=1)


def embed(program, backbone, *images, device="portable", threads=1, budget=64, **options):
    program(backbone, device, threads, budget, "out", *(images or ["photo.png"]), **options)
    return array.array("H" if device == "pixels" else "f", Path("out").read_bytes())


def distance(found, wanted):
    return math.dist(found, wanted) / math.hypot(*wanted)


def widest_kernels():
    return json.loads(subprocess.check_output([BUILD / "snug", "detect", "--json", "--no-gpu"]))["cpu"]["isa"]


def test_features_are_timms(program, backbones):
    for kernels in ("portable", widest_kernels()):
        for folder, case in zip(backbones, REFERENCES, strict=True):
            assert distance(embed(program, folder, device=kernels), case["features"]) < 1e-5, (kernels, folder)


@pytest.mark.parametrize(("device", "without"), [("opencl", ()), ("cuda", ()), ("cuda", ("libcublas",))])
def test_a_gpu_gives_timms_features_in_the_least_budget(program, backbones, device, without):
    variables = cuda(without=without) if device == "cuda" else POCL
    make_photo(seed=2).save("other.png")
    Path("same.png").write_bytes(Path("photo.png").read_bytes())
    images, wanted = ["photo.png", "other.png", "same.png"], REFERENCES[1]["features"]
    program(backbones[1], device, 2, 0.01, "out", *images, env=variables, status=3)
    assert "no room" in program.last.stderr
    embed(program, backbones[1], device=device, env=variables)
    least = json.loads(program.last.stdout)["gpu_bytes"] / MIB
    found = embed(program, backbones[1], *images, device=device, threads=2, budget=least, env=variables)
    assert max(distance(found[:32], wanted), distance(found[64:], wanted)) < 1e-5
    assert distance(found[32:64], embed(program, backbones[1], "other.png")) < 1e-5


def test_bytes_do_not_depend_on_threads_memory_or_neighbours(program, backbones):
    images = [f"{i}.png" for i in range(7)]
    for seed, name in enumerate(images):
        make_photo(seed=seed).save(name)
    kernels = widest_kernels()
    together = embed(program, backbones[0], *images, device=kernels)
    needs = json.loads(program.last.stdout)
    assert needs["peak_bytes"] > needs["least_bytes"]
    for threads, budget in [(3, 64), (3, needs["least_bytes"] / MIB), (1, needs["least_bytes"] / MIB)]:
        assert embed(program, backbones[0], *images, device=kernels, threads=threads, budget=budget) == together
    assert embed(program, backbones[0], images[-1], device=kernels, threads=2) == together[-128:]
    program(backbones[0], kernels, 2, needs["least_bytes"] / MIB / 2, "out", *images, status=3)


def as_timm_frames(image, side, crop_pct, interpolation, crop_mode):
    short = int(side / crop_pct)
    size = [short if crop_mode == "squash" else int(short * each / min(image.size)) for each in image.size]
    left, top = (round((each - side) / 2) for each in size)
    resized = image.convert("RGB").resize(size, getattr(Image, interpolation.upper()))
    return resized.crop((left, top, left + side, top + side)).tobytes()


def test_pixels_are_pillows(program, tensors):
    draw = random.Random(1)
    Path("model.safetensors").write_bytes(safetensors(tensors))
    for _ in range(12):
        framing = {
            "side": draw.randrange(1, 40),
            "crop_pct": draw.choice([1, 0.95, 0.875, 0.5]),
            "interpolation": draw.choice(["bilinear", "bicubic"]),
            "crop_mode": draw.choice(["center", "center", "squash"]),
        }
        Path("config.json").write_text(json.dumps(make_config(**framing)))
        names = ["colour.jpg", "grey.jpg", "colour.png", "grey.png"]
        for name in names:
            size = [draw.choice([3, draw.randrange(3, 40), draw.randrange(40, 250)]) for _ in range(2)]
            make_photo(*size, seed=draw.random()).convert("L" if "grey" in name else "RGB").save(name)
        wanted = b"".join(as_timm_frames(Image.open(name), **framing) for name in names)
        assert list(embed(program, ".", *names, device="pixels")) == [257 * byte for byte in wanted], framing


def test_a_turned_photo_is_cropped_as_it_would_be_upright(program, tensors):
    """Lines and columns are rounded in the file's order, which moves a noisy pixel by a level or so."""
    framing = {"side": 12, "crop_pct": 0.8, "interpolation": "bilinear", "crop_mode": "center"}
    Path("model.safetensors").write_bytes(safetensors(tensors))
    Path("config.json").write_text(json.dumps(make_config(**framing)))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        make_photo(34, 20).save("turned.jpg", exif=exif)
        wanted = as_timm_frames(ImageOps.exif_transpose(Image.open("turned.jpg")), **framing)
        found = embed(program, ".", "turned.jpg", device="pixels")
        assert max(abs(a / 257 - b) for a, b in zip(found, wanted, strict=True)) <= 1, orientation


@pytest.mark.parametrize(("case", "name"), [(1, "ResNet-18"), (2, "ResNet-34"), (3, "ResNet-50")])
def test_a_lone_file_is_known_by_its_tensors_and_gets_imagenets_preparation(program, backbones, case, name):
    Path("lone.safetensors").symlink_to(backbones[case] / "model.safetensors")
    Path("config.json").write_text('{"architecture": "another network\'s"}')
    assert json.loads(program("lone.safetensors", "copy", 1, 0, "copy").stdout)["name"] == name
    wanted = as_timm_frames(Image.open("photo.png"), 224, 0.875, "bilinear", "center")
    assert embed(program, "lone.safetensors", device="pixels").tobytes()[::2] == wanted


def test_a_saved_copy_is_the_same_backbone(program, backbones):
    first = program(backbones[2], "copy", 1, 0, "copy").stdout
    assert program("copy", "copy", 1, 0, "again").stdout == first != program(backbones[1], "copy", 1, 0, "other").stdout
    assert embed(program, "copy") == embed(program, backbones[2]) == embed(program, backbones[2] / "model.safetensors")


@pytest.mark.parametrize(("dtype", "tolerance"), [("F16", 3e-3), ("BF16", 1e-1)])
def test_weights_may_have_16_bits_and_a_classifier(program, dtype, tolerance):
    folder = write_backbone("narrow", **REFERENCES[1]["backbone"])
    extras = {"fc.weight": ([2, 32], [0] * 64), "bn1.num_batches_tracked": ([], [7])}
    (folder / "model.safetensors").unlink()
    (folder / "any name.safetensors").write_bytes(safetensors(make_tensors() | extras, dtype))
    assert 1e-6 < distance(embed(program, folder), REFERENCES[1]["features"]) < tolerance


def without(tensors, start):
    return {name: value for name, value in tensors.items() if not name.startswith(start)}


def moved(header):
    header["bn1.bias"]["data_offsets"] = header["bn1.weight"]["data_offsets"]


BAD_FILES = [
    (lambda t: b"", "cut short"),
    (lambda t: safetensors(t)[:2000], "cut short"),
    (lambda t: safetensors(t)[:-1], "cut short, and lacks the end of its tensor layer4.1.bn2.running_var"),
    (lambda t: safetensors(t) + b"xy", "2 bytes after its last tensor"),
    (lambda t: safetensors(t).replace(b'"shape"', b"'shape'"), "its header"),
    (lambda t: safetensors(t, change=moved), "overlap"),
    (lambda t: safetensors(t, "F64"), 'conv1.weight is of type "F64"'),
    (lambda t: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (lambda t: b"PK\3\4" + bytes(range(1, 99)), "PyTorch's pickle"),
    (lambda t: safetensors({"cls_token": ([1], [0])}), "architecture is unknown: it has tensors such as cls_token"),
    (lambda t: safetensors(make_tensors(101, 1)), "those of a ResNet-101"),
    (
        lambda t: safetensors(without(t, "layer3.0.downsample.1.running_mean")),
        "no tensor layer3.0.downsample.1.running",
    ),
    (lambda t: safetensors(t | {"layer1.0.se.fc1.weight": ([1], [0])}), "further tensor, layer1.0.se.fc1.weight"),
    (lambda t: safetensors(t | {"conv1.weight": ([1, 1, 7, 7], [0] * 49)}), "[1, 1, 7, 7], and should be [1, 3, 7, 7]"),
    (lambda t: safetensors(t | {"bn1.bias": ([1], [0, 0])}), "bn1.bias has 8 bytes, and should have 4"),
    (lambda t: safetensors(t | {"bn1.bias": ([1], [math.nan])}), "bn1.bias holds a value that is not finite"),
    (lambda t: safetensors(t | {"bn1.running_var": ([1], [-1])}), "bn1.running_var holds a negative variance"),
]


def test_a_bad_file_is_refused_by_name(program, tensors):
    for make, saying in BAD_FILES:
        Path("bad.safetensors").write_bytes(make(tensors))
        for device in ("portable", "copy"):
            message = program("bad.safetensors", device, 1, 64, "out", "photo.png", status=2).stderr
            assert message.startswith("cannot use the backbone bad.safetensors: ")
            assert saying in message


def test_weights_that_overflow_are_refused(program, tensors):
    huge = {name: (shape, [1e30] * len(values)) for name, (shape, values) in tensors.items() if len(shape) == 4}
    (write_backbone("huge", width=1) / "model.safetensors").write_bytes(safetensors(tensors | huge))
    assert "photo.png are not finite" in program("huge", "portable", 1, 64, "out", "photo.png", status=2).stderr


BAD_CONFIGS = [
    ({"architecture": "resnet18d"}, 'config.json is for the architecture "resnet18d"'),
    ({"architectures": ["ResNetForImageClassification"]}, '"ResNetForImageClassification"'),
    ({"architecture": "resnet34"}, "not a whole, plain ResNet-34: it has no tensor layer1.2.conv1.weight"),
    ({"architecture": "resnet18", "model_args": {"output_stride": 8}}, "output_stride"),
    ([], "not a JSON object"),
    (make_config(input_size=[3, 32, 48]), "input_size"),
    (make_config(crop_pct=1.2), "crop_pct"),
    (make_config(interpolation="lanczos"), 'bilinear or bicubic, and is "lanczos"'),
    (make_config(crop_mode="border"), "crop_mode"),
    (make_config(mean=[0.5]), "mean"),
    (make_config(std=[1, 0, 1]), "std"),
]


def test_a_bad_config_or_folder_is_refused_by_name(program):
    folder = write_backbone("net", width=1)
    for config, saying in BAD_CONFIGS:
        (folder / "config.json").write_text(json.dumps(config))
        assert saying in program(folder, "copy", 1, 0, "out", status=2).stderr
    (folder / "config.json").unlink()
    (folder / "model.safetensors").rename(folder / "a.safetensors")
    (folder / "b.safetensors").touch()
    assert "several other .safetensors files" in program(folder, "copy", 1, 0, "out", status=2).stderr
    Path("empty").mkdir()
    assert "empty has no model.safetensors" in program("empty", "copy", 1, 0, "out", status=2).stderr


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"), [("opencl", "fp32", 1e-3), ("cuda", "fp32", 1e-3), ("cuda", "fp16", 0.1)]
)
def test_a_gpu_fine_tunes_as_the_cpu_does(snug, device, precision, tolerance):
    """With cuBLAS in 16 bits, the trained stage reads a narrow copy of its weights, and the fixed ones have none."""
    write_backbone("net", width=2, side=9)
    for seed in range(4):
        make_photo(seed=seed).save(f"{seed}.png")
    write_table("photos.csv", [{"photo": f"{seed}.png", "y": seed + 0.5} for seed in range(4)])
    words = ["photos.csv", "--image=photo", "--backbone=net", "--model=cnn", "--epochs=1", "--valid-fraction=0"]
    words += ["--set=layers=mean", "--set=optimizer=sgd", "--set=schedule=constant", "--threads=1"]
    variables = cuda(checked=False) if device == "cuda" else POCL | {"SNUG_GPU_CHECK": "off"}
    runs = [
        snug.train(*words, "--set=lr=1e-30"),
        snug.train(*words, "--set=lr=0.1"),
        snug.train(*words, "--set=lr=0.1", f"--device={device}", f"--precision={precision}", env=variables),
    ]
    start, wanted, found = (saved_tensors(run)["backbone.layer4.0.conv1.weight"] for run in runs)
    assert math.dist(found, wanted) < tolerance * math.dist(start, wanted)
