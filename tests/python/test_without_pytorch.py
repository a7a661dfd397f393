"""The package needs no PyTorch."""

import subprocess
import sys

PROGRAM = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            print("asked for torch")
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, Absent())
import snug
print(snug.detect().torch_device)
import snug.torch
"""


def test_only_snug_torch_imports_it():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert done.stdout == "cpu\nasked for torch\n"
    assert "snug.torch needs PyTorch" in done.stderr
