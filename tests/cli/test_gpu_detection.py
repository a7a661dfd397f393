"""Finding GPUs, planning for them, and advising other tools. No GPU here is real."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, make_rows, unsanitised, write_table
from devices import A100, GTX_1660, POCL, T4, cuda, reason

TWO_CARDS = "First,8.6,8192,2000;Second,8.9,24564,24000"
LARGE_NET = ["--target=y", "--model=mlp", "--set=hidden=2048,2048", "--epochs=100000"]
TOOLKIT = Path(shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas").resolve().parents[1]
with_toolkit = pytest.mark.skipif(not (TOOLKIT / "include/cuda.h").exists(), reason="there is no CUDA toolkit")


def names(found):
    return [device["name"] for device in found["devices"]]


@pytest.mark.parametrize(
    ("visible", "listed", "selected", "status"),
    [
        (None, ["First", "Second"], "cuda:1", "ok"),
        ("", [], "cpu", "hidden"),
        ("-1", [], "cpu", "hidden"),
        ("0,-1,1", ["First"], "cuda:0", "ok"),
        ("1,0", ["Second", "First"], "cuda:0", "ok"),
        ("GPU-a1a1", ["Second"], "cuda:0", "ok"),
    ],
)
def test_the_driver_says_what_is_visible(snug, visible, listed, selected, status):
    found = snug.json("detect", env=cuda(TWO_CARDS, visible))
    assert (names(found), found["selected"], found["drivers"]["cuda"]["status"]) == (listed, selected, status)
    assert ("hidden" in found["drivers"]["cuda"]["reason"]) == (len(listed) < 2)
    for device in found["devices"]:
        assert device["free_bytes"] >> 20 == {"First": 2000, "Second": 24000}[device["name"]]


def test_a_mig_slice(snug):
    (device,) = snug.json("detect", env=cuda(A100 + ";Slice,9.0,9984,9900,m", "MIG-a1a1a1a1"))["devices"]
    assert (device["id"], device["uuid"][:12], device["compute_capability"]) == ("cuda:0", "MIG-a1a1a1a1", "9.0")


@pytest.mark.parametrize("trouble", [{"without": ("libnvidia-ml",)}, {"fail": "nvmlInit_v2:1:1:18"}])
def test_cuda_alone_is_enough(snug, trouble):
    found = snug.json("detect", env=cuda(TWO_CARDS, **trouble))
    assert [device["free_bytes"] >> 20 for device in found["devices"]] == [2000, 24000]


@pytest.mark.parametrize(
    ("trouble", "status", "saying"),
    [
        ({"fail": "cuDriverGetVersion:1:1:34"}, "broken", "stub"),
        ({"version": 10020}, "broken", "too old, at CUDA 10.2"),
        ({"fail": "cuInit:1:1:803"}, "broken", "differ in version"),
        ({"fail": "cuInit:1:1:-1"}, "broken", "crashed"),
        ({"cards": "", "visible": None}, "absent", "finds no GPU"),
        ({"cards": "", "visible": "0", "without": ("libnvidia-ml",)}, "absent", "finds no GPU"),
        ({"cards": "", "fail": "nvmlInit_v2:1:1:9"}, "broken", "kernel module"),
        ({"cards": "Shared,8.0,100,100,p"}, "ok", "prohibited"),
        ({"cards": "Kepler,3.5,100,100"}, "ok", "need 5.0"),
    ],
)
def test_each_trouble_has_its_own_remedy(snug, data, trouble, status, saying):
    machine = cuda(**trouble)
    found = snug.json("detect", env=machine)
    assert (found["selected"], found["drivers"]["cuda"]["status"]) == ("cpu", status)
    assert saying in found["selected_reason"] or status == "absent"
    snug.refuses("train", data, *LARGE_NET, "--device=cuda", saying=saying, status=3, env=machine)
    assert snug.json("plan", data, *LARGE_NET, env=machine)["plan"]["device"] == "cpu"


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine has a driver")
def test_no_driver(snug):
    drivers = snug.json("detect")["drivers"]
    assert [each["status"] for each in drivers.values()] == ["absent", "absent"]
    assert "no NVIDIA driver" in drivers["cuda"]["reason"]


def test_a_driver_in_the_current_folder_is_not_loaded(snug):
    machine = cuda(cards="Planted,8.0,100,100")
    assert "Planted" not in names(snug.json("detect", cwd=machine.pop("LD_LIBRARY_PATH"), env=machine))


@pytest.mark.parametrize(
    ("card", "without", "precision", "autocast"),
    [
        (GTX_1660, (), "fp32", None),
        (GTX_1660, ("libcublas",), "fp32", None),
        ("NVIDIA T600,7.5,4096,4000,s", (), "fp32", None),
        (T4, (), "fp16", "float16"),
        (A100, (), "bf16", "bfloat16"),
        ("P100,6.0,16384,16000", (), "fp32", None),
    ],
)
def test_precision_follows_capability(snug, data, card, without, precision, autocast):
    machine = cuda(card, without=without, checked=False)
    plan = snug.json("plan", data, *LARGE_NET, env=machine)["plan"]
    assert (plan["device"], plan["precision"], plan["loss_scaling"]) == ("cuda:0", precision, precision == "fp16")
    advice = snug.json("detect", env=machine)["recommended"]
    wanted = {"autocast_dtype": autocast, "grad_scaler": precision == "fp16", "allow_tf32": precision == "bf16"}
    assert advice["torch"].items() >= {"device": "cuda:0", "pin_memory": True, **wanted}.items()
    assert advice["xgboost"]["device"] == "cuda:0"


@pytest.mark.parametrize(
    ("flags", "variables", "wanted"),
    [
        ([], {}, {"device": "cuda:1", "precision": "bf16"}),
        (["--gpu-id=0"], {}, {"device": "cuda:0"}),
        (["--device=cuda:0", "--precision=tf32"], {}, {"device": "cuda:0", "precision": "tf32"}),
        (["--no-mixed-precision", "--memory=1G"], {}, {"precision": "fp32", "budget_bytes": 1 << 30}),
        (["--config=config.yaml", "--gpu-id=0"], {}, {"device": "cuda:0"}),
        (["--no-gpu"], {}, {"device": "cpu"}),
        ([], {"FORCE_CPU": "true"}, {"device": "cpu"}),
        (["--use-gpu"], {"FORCE_CPU": "true"}, {"device": "cuda:1"}),
        ([], {"CUDA_MEMORY_FRACTION": "0.5"}, {"budget_bytes": (24000 - 640) << 19}),
    ],
)
def test_hardware_flags(snug, data, flags, variables, wanted):
    Path("config.yaml").write_text("device: cuda:1")
    plan = snug.json("plan", data, *LARGE_NET, *flags, env={**cuda(TWO_CARDS, checked=False), **variables})["plan"]
    assert plan.items() >= wanted.items()


@pytest.mark.parametrize("model", ["mlp", "trees"])
def test_a_small_job_stays_on_the_cpu_and_never_asks_the_driver(snug, model):
    data = write_table("data.csv", make_rows(500))
    result = snug.json("plan", data, "--target=y", "--model", model, env=cuda(fail="cuInit:1:1:-1"))
    assert reason(result, "device").startswith("device cpu: the job is too small")


def test_shared_memory_is_one_budget(snug, data):
    machine = cuda("Unified,12.1,99999999,99999999,ig", checked=False)
    plan = snug.json("plan", data, *LARGE_NET, env=machine)["plan"]
    assert plan["budget_bytes"] + plan["host_bytes"] <= snug.json("detect")["cpu"]["memory_bytes"]


def test_a_card_that_grants_more_than_it_has_is_held_to_what_it_reports(snug, data):
    machine = cuda("Generous,8.6,64,60,g", checked=False)
    snug.refuses("train", data, *LARGE_NET, "--use-gpu", saying=["on cuda:0", "may be used"], status=3, env=machine)
    assert "may be used" in reason(snug.json("plan", data, *LARGE_NET, env=machine), "device cpu")


def test_a_cpu_posing_as_a_device_is_used_only_when_named(snug, data):
    found = snug.json("detect", env=POCL)
    assert (found["selected"], found["devices"][0]["is_cpu"]) == ("cpu", True)
    assert "posing" in reason(snug.json("plan", data, *LARGE_NET, env=POCL), "device cpu")
    snug.refuses("plan", data, *LARGE_NET, "--use-gpu", saying="posing", status=3, env=POCL)
    snug.refuses("plan", data, *LARGE_NET, "--device=opencl:7", saying="no opencl:7", status=3, env=POCL)
    snug.refuses("plan", data, *LARGE_NET, "--device=mps", saying="no Apple GPU", status=3, env=POCL)


def test_exports_are_safe_and_the_written_config_is_read(snug, data):
    machine = cuda("Card' $(touch hacked),8.6,8192,8000;" + A100, checked=False)
    exports = snug("detect", "--env", "--gpu-id=0", "--threads=3", "--write=made", env=machine).stdout
    for start, wanted in (
        (f"eval $(cat <<'END'\n{exports}END\n)", b"3 GPU-a0a0a0a0-"),
        (". made/set_gpu_env.sh", b"3\n"),
    ):
        shown = subprocess.check_output(["sh", "-c", start + "; echo $OMP_NUM_THREADS $CUDA_VISIBLE_DEVICES"])
        assert shown.startswith(wanted)
    assert not Path("hacked").exists()
    assert "NCCL" not in exports
    config = json.loads(Path("made/gpu_config.json").read_text())
    Path("edited.json").write_text(json.dumps({**config, "precision": "fp16", "memory": "2G"}))
    plan = snug.json("plan", data, *LARGE_NET, "--config=edited.json", env=machine)["plan"]
    assert plan.items() >= {"device": "cuda:0", "precision": "fp16", "threads": 3, "budget_bytes": 2 << 30}.items()


def test_a_described_machine_plans_as_the_machine_does(snug, data):
    machine = cuda(TWO_CARDS + ";" + GTX_1660, checked=False)
    Path("there.json").write_text(snug("detect", "--json", env=machine).stdout)
    for flags in ([], ["--gpu-id=2"]):
        here, there = (
            snug.json("plan", data, *LARGE_NET, *flags, *more, env=env)["plan"]
            for more, env in [([], machine), (["--machine=there.json"], {})]
        )
        assert {**here, "reasons": 0, "host_bytes": 0} == {**there, "reasons": 0, "host_bytes": 0}


@pytest.mark.parametrize(
    ("name", "device", "precision"),
    [
        ("H100", "cuda:0", "bf16"),
        ("v100", "cuda:0", "fp16"),
        ("RTX 3050", "cuda:0", "bf16"),
        ("m4", "opencl:0", "fp32"),
    ],
)
def test_machines_by_name(snug, data, name, device, precision):
    plan = snug.json("plan", data, *LARGE_NET, "--use-gpu", "--machine", name)["plan"]
    assert (plan["device"], plan["precision"]) == (device, precision)
    assert snug.json("detect", "--machine", name)["recommended"]["torch"]["device"] == device.replace("opencl:0", "mps")


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("[1,", "there.json"),
        ("{}", 'needs "cpu"'),
        ('{"cpu": {"threads": 1, "memory_bytes": 1e9}, "devices": [{"id": "tpu:0"}]}', "tpu:0"),
        ('{"cpu": {"threads": 1, "memory_bytes": 1e9}, "devices": [{"id": "cuda:0", "free_bytes": "4G"}]}', "bytes"),
    ],
)
def test_a_bad_description_is_refused(snug, data, text, saying):
    Path("there.json").write_text(text)
    snug.refuses("plan", data, *LARGE_NET, "--machine=there.json", saying=saying)


def test_every_real_card_gets_a_plan_that_fits(snug, real_data):
    data = write_table("data.csv", make_rows(20000))
    flags = [
        *LARGE_NET,
        "--set=hidden=" + ",".join(["2048"] * 8),
        "--batch-size=16000",
        "--machine=there.json",
        "--use-gpu",
    ]
    with open(real_data / "gpus/gpus.tsv", newline="") as file:
        cards = list(csv.DictReader(file, delimiter="\t"))
    split = 0
    for card in cards:
        size = int(card["memory_mib"]) << 20 if card["memory_mib"] else None
        name = "cuda:0" if card["vendor"] == "NVIDIA" else "opencl:0"
        device = {"id": name, "name": card["name"], "memory_bytes": size, "free_bytes": size}
        device["compute_capability"] = card["compute_capability"] or None
        Path("there.json").write_text(json.dumps({"cpu": {"threads": 8, "memory_bytes": 1 << 35}, "devices": [device]}))
        plan = snug.json("plan", data, *flags)["plan"]
        assert plan["device"] == name, card
        assert plan["bytes"] <= plan["budget_bytes"] <= (size or 1 << 30)
        split += plan["micro_batch"] < plan["batch_size"] or plan["recompute"]
    assert 0 < split < len(cards)


@with_toolkit
@unsanitised
@pytest.mark.parametrize(
    ("image", "target"),
    [("50_fp32", "75"), ("50_fp16", "75"), ("50_bf16", "75"), ("80_fp16", "120"), ("80_bf16", "90")],
)
def test_the_toolkit_accepts_the_kernels(tmp_path, image, target):
    command = [TOOLKIT / "bin/ptxas", f"-arch=sm_{target}", BUILD / f"kernels/sm_{image}.ptx", "-o", tmp_path / "cubin"]
    subprocess.run([*command, "--warning-as-error", "--warn-on-spills", "--warn-on-local-memory-usage"], check=True)


@with_toolkit
def test_names_and_numbers_are_the_toolkits(snug, tmp_path):
    ours = "".join((ROOT / f"src/machine/{name}_api.h").read_text() for name in ("cuda", "cublas"))
    libraries = [TOOLKIT / "lib64/stubs/libcuda.so", TOOLKIT / "lib64/libcublas.so", TOOLKIT / "lib64/libcublasLt.so"]
    exported = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
    assert set(re.findall(r"X\((cu\w+)", ours)) <= set(re.findall(r" (cu\w+)", exported))
    theirs = {
        "CUDA_OUT_OF_MEMORY": "CUDA_ERROR_OUT_OF_MEMORY",
        "CUDA_STUB_LIBRARY": "CUDA_ERROR_STUB_LIBRARY",
        "CUDA_NO_DEVICE": "CUDA_ERROR_NO_DEVICE",
        "CUDA_ATTRIBUTE_PROCESSORS": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
        "CUDA_ATTRIBUTE_INTEGRATED": "CU_DEVICE_ATTRIBUTE_INTEGRATED",
        "CUDA_ATTRIBUTE_COMPUTE_MODE": "CU_DEVICE_ATTRIBUTE_COMPUTE_MODE",
        "CUDA_ATTRIBUTE_MAJOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
        "CUDA_ATTRIBUTE_MINOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
        "CUDA_MODE_PROHIBITED": "CU_COMPUTEMODE_PROHIBITED",
        "CUDA_STREAM_NON_BLOCKING": "CU_STREAM_NON_BLOCKING",
        "CUDA_EVENT_UNTIMED": "CU_EVENT_DISABLE_TIMING",
        "CUDA_CAPTURE_THREAD_LOCAL": "CU_STREAM_CAPTURE_MODE_THREAD_LOCAL",
        "CUBLAS_TYPE_FP32": "CUDA_R_32F",
        "CUBLAS_TYPE_FP16": "CUDA_R_16F",
        "CUBLAS_TYPE_BF16": "CUDA_R_16BF",
        "CUBLAS_SUM_FP32": "CUBLAS_COMPUTE_32F",
        "CUBLAS_SUM_TF32": "CUBLAS_COMPUTE_32F_FAST_TF32",
        "CUBLAS_ANY_ALGORITHM": "CUBLAS_GEMM_DEFAULT",
        "CUBLAS_FULL_PRECISION_REDUCTION": "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION",
        "CUBLAS_NOT_SUPPORTED": "CUBLAS_STATUS_NOT_SUPPORTED",
        "CUBLAS_OUT_OF_MEMORY": "CUBLAS_STATUS_ALLOC_FAILED",
        "CUBLASLT_TRANSPOSE_A": "CUBLASLT_MATMUL_DESC_TRANSA",
        "CUBLASLT_TRANSPOSE_B": "CUBLASLT_MATMUL_DESC_TRANSB",
        "CUBLASLT_EPILOGUE": "CUBLASLT_MATMUL_DESC_EPILOGUE",
        "CUBLASLT_BIAS_ADDRESS": "CUBLASLT_MATMUL_DESC_BIAS_POINTER",
        "CUBLASLT_ADD_BIAS": "CUBLASLT_EPILOGUE_BIAS",
        "CUBLASLT_ADD_BIAS_RELU": "CUBLASLT_EPILOGUE_RELU_BIAS",
        "CUBLASLT_SUM_A": "CUBLASLT_EPILOGUE_BGRADA",
        "CUBLASLT_SUM_B": "CUBLASLT_EPILOGUE_BGRADB",
        "CUBLASLT_WORKSPACE_BYTES": "CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES",
        "CUBLASLT_REDUCTIONS": "CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK",
        "CUBLASLT_REDUCE_IN_FP32": "CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE",
        "CUBLASLT_ALIGNMENT_A": "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES",
        "CUBLASLT_ALIGNMENT_B": "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES",
        "CUBLASLT_ALIGNMENT_C": "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES",
        "CUBLASLT_ALIGNMENT_D": "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES",
    }
    numbers = dict(re.findall(r"(CU\w+) = (-?\d+)", ours))
    assert set(numbers) == {*theirs, "CUDA_OLDEST_VERSION"}
    checks = [f'_Static_assert({name} == {numbers[own]}, "{own}");' for own, name in theirs.items()]
    source = "\n".join(["#include <cuda.h>", "#include <cublas_v2.h>", "#include <cublasLt.h>", *checks])
    subprocess.run(["cc", "-fsyntax-only", f"-I{TOOLKIT}/include", "-xc", "-"], input=source.encode(), check=True)

    (tmp_path / "libcuda.so.1").symlink_to(libraries[0])
    assert "stub" in snug.json("detect", env={"LD_LIBRARY_PATH": str(tmp_path)})["drivers"]["cuda"]["reason"]
