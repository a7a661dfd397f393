"""An Airflow 3 DAG that trains with snug, and puts the result into XCom. Its workers need `snug` on their PATH."""

import json
import subprocess
from pathlib import Path
from typing import Any

from airflow.sdk import dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

BAD_INPUT = 2


@dag(schedule=None, params={"data": "/data/homes.csv", "target": "price", "model": "trees", "runs": "/data/runs"})
def snug_train() -> None:
    @task(retries=3, multiple_outputs=False)
    def train() -> dict[str, Any]:
        """A retry has the same folder, and so goes on from the checkpoint."""
        context = get_current_context()
        params = context["params"]
        flags = {"target": params["target"], "model": params["model"], "out": Path(params["runs"], context["run_id"])}
        words = ["snug", "train", "--resume", "--json", *(f"--{name}={value}" for name, value in flags.items())]
        done = subprocess.run([*words, "--", params["data"]], stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode == BAD_INPUT:
            raise AirflowFailException("snug refused its input, so a retry would not help; the log has the cause")
        done.check_returncode()
        return json.loads(done.stdout)

    @task
    def report(result: dict[str, Any]) -> None:
        print(f"{result['run']} was trained on {result['plan']['device']}: {result['metrics']}")

    report(train())


snug_train()
