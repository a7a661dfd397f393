"""The library's planner for another library's net, on needs that are made up."""

import ctypes
import json
import random

import pytest
from snug import BadInputError, DoesNotFitError
from snug._handle import Job
from snug._library import ActivationCallback, RawNeeds, RawSplit, library


def needs_of(batch_size, row_bytes=(1000, 300), **fields):
    callback = ActivationCallback(lambda _, split, __: split.micro_batch * row_bytes[split.recompute])
    return RawNeeds(batch_size=batch_size, weight_bytes=5000, gradient_bytes=5000, activation_bytes=callback, **fields)


def plan(needs, **settings):
    with Job("plan_needs") as job:
        for name, value in settings.items():
            job.set(name, str(value))
        job.check("plan_needs", needs and ctypes.byref(needs))
        return json.loads(job.text("job_json"))


def test_an_example():
    split = plan(needs_of(1000), memory=310_000, machine="t4")
    assert (split["device"], split["precision"], split["largest_batch"]) == ("cuda:0", "fp16", 300)
    assert (split["micro_batch"], split["recompute"], split["bytes"]) == (1000, True, 310_000)
    split = plan(needs_of(1000), memory=310_000)
    assert (split["device"], split["micro_batch"], split["recompute"], split["bytes"]) == ("cpu", 250, False, 260_000)
    assert plan(needs_of(1000, whole_reason=b"it is so"), memory=310_000)["micro_batch"] == 1000


def test_any_needs_fit_or_are_refused_and_shrink_to_the_least():
    draw = random.Random(0)
    for _ in range(40):
        rows, memory, fewest = draw.randint(3, 500), 10_000 + int(2 ** draw.uniform(7, 20)), draw.randint(1, 3)
        whole_reason = draw.choice([None, b"it is so"])
        needs = needs_of(rows, fewest_rows=fewest, whole_reason=whole_reason, splitting_changes=bool(whole_reason))
        if memory < 10_000 + 300 * fewest:
            with pytest.raises(DoesNotFitError, match=f"activations {300 * fewest} bytes for {fewest} row"):
                plan(needs, memory=memory)
            continue
        made = plan(needs, memory=memory)
        assert made["bytes"] <= memory
        assert ((made["micro_batch"], made["recompute"]) == (rows, False)) == (10_000 + 1000 * rows <= memory)
        split, sizes = RawSplit(made["micro_batch"], made["recompute"]), [made["bytes"]]
        while size := library().snug_shrink_split(ctypes.byref(needs), ctypes.byref(split)):
            assert size < sizes[-1]
            sizes.append(size)
        assert sizes[-1] == 10_000 + 300 * fewest


def test_bad_needs():
    for needs in (None, needs_of(0)):
        with pytest.raises(BadInputError, match="batch_size"):
            plan(needs)
    assert library().snug_shrink_split(None, None) == 0
    with pytest.raises(DoesNotFitError, match="cannot be used: it has no GPU code"):
        plan(needs_of(8, cpu_reason=b"it has no GPU code"), device="cuda", machine="t4")
