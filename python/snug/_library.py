"""libsnug and its declarations, as include/snug.h has them."""

import ctypes as c
import functools
import os
import sys
from pathlib import Path
from typing import Any

from snug_command import point_to_engines, point_to_nvidia_wheels, point_to_python

from snug._errors import SnugError

FLOAT_POINTER = c.POINTER(c.c_float)
SIZE_POINTER = c.POINTER(c.c_size_t)
FLOAT, DOUBLE, TEXT, STRING_VALUE, SECONDS = range(5)


class RawProgress(c.Structure):
    _fields_ = (
        ("stage", c.c_char_p),
        ("done", c.c_size_t),
        ("total", c.c_size_t),
        ("total_is_exact", c.c_int),
        ("finished", c.c_int),
        ("seconds", c.c_double),
        ("metric", c.c_char_p),
        ("score", c.c_double),
        ("unit", c.c_char_p),
        ("part", c.c_double),
        ("seconds_left", c.c_double),
        ("memory_bytes", c.c_size_t),
    )


class RawStep(c.Structure):
    _fields_ = (
        ("step", c.c_size_t),
        ("learning_rate", c.c_float),
        ("weight_decay", c.c_float),
        ("count", c.c_size_t),
        ("weights", FLOAT_POINTER),
        ("gradients", FLOAT_POINTER),
        ("state", FLOAT_POINTER),
    )


class RawColumn(c.Structure):
    _fields_ = (("name", c.c_char_p), ("type", c.c_int), ("values", c.c_void_p), ("stride", c.c_size_t))


class RawSplit(c.Structure):
    _fields_ = (("micro_batch", c.c_size_t), ("recompute", c.c_int))


NoticeCallback = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
ProgressCallback = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(RawProgress))
OutputCallback = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p, c.c_size_t)
ZoneCallback = c.CFUNCTYPE(c.c_double, c.c_void_p, c.c_char_p, c.c_double)
ActivationCallback = c.CFUNCTYPE(c.c_size_t, c.c_void_p, RawSplit, c.c_int)
LossCallback = c.CFUNCTYPE(
    None, c.c_void_p, c.c_size_t, c.c_size_t, FLOAT_POINTER, FLOAT_POINTER, FLOAT_POINTER, FLOAT_POINTER
)
OptimizerCallback = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(RawStep))


class RawNeeds(c.Structure):
    _fields_ = (
        ("batch_size", c.c_size_t),
        ("fewest_rows", c.c_size_t),
        ("weight_bytes", c.c_size_t),
        ("gradient_bytes", c.c_size_t),
        ("optimizer_bytes", c.c_size_t),
        ("update_bytes", c.c_size_t),
        ("activation_bytes", ActivationCallback),
        ("user", c.c_void_p),
        ("held_bytes", c.c_size_t),
        ("processes", c.c_size_t),
        ("cpu_reason", c.c_char_p),
        ("fp32_reason", c.c_char_p),
        ("no_recompute_reason", c.c_char_p),
        ("whole_reason", c.c_char_p),
        ("splitting_changes", c.c_int),
    )


POINTER, STRING = c.c_void_p, c.c_char_p
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (STRING,),
    "job_new": (POINTER,),
    "job_free": (None, POINTER),
    "job_set": (c.c_int, POINTER, STRING, STRING),
    "job_add_column": (c.c_int, POINTER, STRING, c.c_int, POINTER, c.c_size_t, c.c_size_t),
    "job_add_arrow": (c.c_int, POINTER, POINTER),
    "job_add_arrow_zoned": (c.c_int, POINTER, POINTER, ZoneCallback, POINTER),
    "job_add_loss": (c.c_int, POINTER, STRING, LossCallback, POINTER),
    "job_add_optimizer": (c.c_int, POINTER, STRING, c.c_size_t, OptimizerCallback, POINTER),
    "job_on_notice": (None, POINTER, NoticeCallback, POINTER),
    "job_on_progress": (None, POINTER, ProgressCallback, POINTER),
    "job_on_output": (None, POINTER, OutputCallback, POINTER),
    "job_stop": (None, POINTER),
    "job_predictions": (FLOAT_POINTER, POINTER, SIZE_POINTER, SIZE_POINTER),
    "job_quantiles": (c.c_size_t, POINTER, POINTER, c.c_size_t),
    "job_predictions_double": (c.c_size_t, POINTER, POINTER, c.c_size_t),
    "job_use_model": (None, POINTER, POINTER),
    "model_open": (c.c_int, STRING, POINTER),
    "model_open_bytes": (c.c_int, STRING, c.c_size_t, POINTER),
    "model_free": (None, POINTER),
    "model_bytes": (POINTER, POINTER, SIZE_POINTER),
    "model_json": (STRING, POINTER),
    "model_column": (STRING, POINTER, c.c_size_t),
    "model_width": (c.c_size_t, POINTER),
    "model_predict_double": (
        c.c_int,
        POINTER,
        POINTER,
        c.c_size_t,
        c.c_size_t,
        POINTER,
        c.c_size_t,
        NoticeCallback,
        POINTER,
    ),
    "model_error": (STRING,),
    "plan_needs": (c.c_int, POINTER, POINTER),
    "shrink_split": (c.c_size_t, POINTER, POINTER),
    "setting_at": (POINTER, c.c_size_t),
    "setting_find": (POINTER, STRING),
    "setting_text": (STRING, POINTER, STRING),
    "setting_applies": (c.c_int, POINTER, STRING),
    **dict.fromkeys(("job_error", "job_json", "job_summary"), (STRING, POINTER)),
    **dict.fromkeys(("detect", "plan", "train", "backtest", "tune", "compare", "predict"), (c.c_int, POINTER)),
    **dict.fromkeys(("evaluate", "explain", "export", "runs", "update"), (c.c_int, POINTER)),
}


@functools.cache
def declare(path: str | Path) -> c.CDLL:
    try:
        loaded = c.CDLL(str(path))
    except OSError as error:
        raise SnugError(f"libsnug cannot be loaded ({error}); install snug with pip, or set SNUG_LIBRARY") from None
    for short_name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, f"snug_{short_name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def declared_library() -> c.CDLL:
    """The wheel's own, unless SNUG_LIBRARY names another."""
    name = "libsnug.0.dylib" if sys.platform == "darwin" else "libsnug.so.0"
    return declare(os.environ.get("SNUG_LIBRARY") or Path(__file__).parent / "_native" / "lib" / name)


@functools.cache
def library() -> c.CDLL:
    """The same, ready to run jobs: the environment then says where the engines are."""
    loaded = declared_library()
    point_to_engines()
    point_to_nvidia_wheels()
    point_to_python()
    return loaded


def version() -> str:
    return str(library().snug_version().decode())
