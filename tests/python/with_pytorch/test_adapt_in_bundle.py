"""The GPU bundle's `adapt` stage, with a CPU posing as the device."""

import json
import os
import subprocess
import sys
from pathlib import Path

from conftest import BUILD, ROOT


def test_the_bundle_tries_adapt(tmp_path):
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SNUG_LIBRARY")}
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "MOST_KIB": str(1 << 20)}
    variables["OCL_ICD_VENDORS"] = "/etc/OpenCL/vendors/pocl.icd"
    gather = [ROOT / "scripts/bundle.sh", BUILD, tmp_path / "bundle", ROOT / "tests/gpu_cost/counts.json"]
    subprocess.run(gather, env=variables, check=True)
    subprocess.run(
        ["bundle/run.sh", "opencl", "--tiny", "--each", "300", "--only", "adapt"], env=variables, check=False
    )
    stage = json.loads(Path("snug-gpu-report.json").read_text())["stages"]["adapt"]
    assert stage["status"] == "passed", stage
    quarter = stage["figures"]["resnet"]["quarter"]
    assert quarter["peak_bytes"] <= quarter["bytes"] < stage["figures"]["resnet"]["whole"]["peak_bytes"] / 3
