"""What a job returns, and predicting from a saved run."""

import csv
import ctypes
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snug._errors import BadInputError
from snug._handle import Job
from snug._settings import Settings
from snug._tables import add_table

FORMULA_MARK = re.compile(r"^'(?=\s*[=+@-])")  # which snug's CSV gains for the sake of spreadsheets


class Result(Mapping[str, Any]):
    """The keys of the command's --json. Printed, it is the command's summary."""

    def __init__(self, facts: dict[str, Any], summary: str = "", notices: list[str] | None = None) -> None:
        self.facts = facts
        self.summary = summary
        self.notices = notices or []

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.facts)

    def __len__(self) -> int:
        return len(self.facts)

    def __repr__(self) -> str:
        return self.summary.rstrip() or f"<snug result of {', '.join(self)}>"


def typed_labels(labels: list[str]) -> NDArray[Any]:
    """Numbers or booleans if every label is plainly one, and otherwise the labels as they were spelt."""
    try:
        values = [json.loads(label) for label in labels]
    except ValueError:
        return np.array(labels)
    kinds, exact = set(map(type, values)), [json.dumps(value) for value in values] == labels
    return np.array(values if exact and (kinds == {bool} or kinds <= {int, float}) else labels)


class Run(Result):
    """A run's folder. Each prediction reads and checks the model there, so give it many rows at once."""

    def __init__(self, path: str | os.PathLike[str], *result: Any) -> None:
        super().__init__(*result)
        self.path = Path(path).absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def classes(self) -> NDArray[Any]:
        """In the order of `predict_proba`'s columns; empty for an amount."""
        return typed_labels(self["target"].get("classes") or [])

    def _run_predict(self, job: Job, data: Any, flags: Mapping[str, Any]) -> NDArray[np.float32]:
        Settings(job).give({"run": self.path, **flags})
        if data is not None:
            add_table(job, data)
        job.run()
        rows, width = ctypes.c_size_t(), ctypes.c_size_t()
        values = job.call("job_predictions", ctypes.byref(rows), ctypes.byref(width))
        return np.ctypeslib.as_array(values, (rows.value, width.value)).copy()

    def _values(self, data: Any, flags: Mapping[str, Any]) -> NDArray[np.float32]:
        with Job("predict") as job:
            return self._run_predict(job, data, flags)

    def predict(self, data: Any, **flags: Any) -> NDArray[Any]:
        """Each row's amount, or its likeliest class."""
        if len(self.classes):
            return self.classes[self.predict_proba(data, **flags).argmax(axis=1)]
        return self._values(data, flags)[:, 0]

    def predict_proba(self, data: Any, **flags: Any) -> NDArray[np.float64]:
        """[rows, classes]"""
        if not len(self.classes):
            raise BadInputError(f"{self.path} predicts an amount, which has no probabilities")
        shares = self._values(data, flags).astype(np.float64)
        return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares

    def predict_next(self, data: Any = None, **flags: Any) -> list[dict[str, Any]]:
        """Each entity's next row, after `data` or else after the run's own rows."""
        with Job("predict") as job:
            job.collect_output()
            self._run_predict(job, data, {**flags, "next": True})
        header, *lines = (
            [FORMULA_MARK.sub("", cell) for cell in line] for line in csv.reader(io.StringIO(job.output.decode()))
        )
        first = header.index("prediction")
        labels = dict(zip(self["target"].get("classes") or [], self.classes.tolist(), strict=True))
        return [
            dict(
                zip(
                    header,
                    [
                        *line[:first],
                        labels[line[first]] if labels else float(line[first]),
                        *map(float, line[first + 1 :]),
                    ],
                    strict=True,
                )
            )
            for line in lines
        ]


def load(run: str | os.PathLike[str]) -> Run:
    """Opens a run's folder. The result's keys are those of its run.json."""
    try:
        facts = json.loads(Path(run, "run.json").read_bytes())
    except (OSError, ValueError) as error:
        raise BadInputError(f"{run} is not a finished run: {error}") from None
    if not isinstance(facts, dict) or "target" not in facts:
        raise BadInputError(f"{run} is not a finished run: its run.json is not snug's")
    return Run(run, facts)
