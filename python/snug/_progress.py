"""What a running job reports."""

from dataclasses import dataclass, fields

from snug._library import RawProgress


@dataclass(frozen=True)
class Progress:
    stage: str
    unit: str
    done: int
    total: int
    seconds: float
    seconds_left: float
    metric: str | None
    score: float
    memory_bytes: int


def copy_progress(raw: RawProgress) -> Progress:
    values = [getattr(raw, field.name) for field in fields(Progress)]
    copied = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
    return Progress(*copied)  # type: ignore[arg-type]
