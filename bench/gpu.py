"""Runs one of the GPU bundle's stages. scripts/run_on_gpu.sh gives the rules that a stage follows."""

import argparse
import sys
from pathlib import Path

from bench.gpu_adapt import try_adapt
from bench.gpu_agreement import compare_trainings
from bench.gpu_speed import race_pytorch, time_snug
from bench.gpu_stage import Skipped, Stage
from bench.gpu_xgboost import compare_xgboost

SKIPPED_STATUS = 77
KINDS = {
    "train": compare_trainings,
    "speed": time_snug,
    "pytorch": race_pytorch,
    "xgboost": compare_xgboost,
    "adapt": try_adapt,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", help="such as speed_large_lstm")
    parser.add_argument("folder", type=Path, help="of each stage's figures")
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    stage = Stage(options.stage, options.folder, options.tiny)
    try:
        print(KINDS[options.stage.partition("_")[0]](stage))
    except Skipped as reason:
        print(reason)
        sys.exit(SKIPPED_STATUS)


if __name__ == "__main__":
    main()
