"""From Python keywords to a job's settings, by the library's own table of them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np

from snug._handle import Job, encode
from snug._library import library
from snug._plugins import Optimizer, add_plugin
from snug._tables import quoted

PUNCTUATION = re.compile(r'[,"()\[\]{}]')  # which parts or groups the values of a flag


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike)


def spell(value: Any) -> str:
    """Within a list, another keeps its brackets."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Mapping) and is_many(value):
        return "{" + ",".join(f"{key}:{spell(each)}" for key, each in value.items()) + "}"
    if is_many(value):
        return "[" + ",".join(map(spell, value)) + "]"
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def built_in_names() -> Iterator[str]:
    """Of the losses and optimisers, which a function of the same name must not displace."""
    for entry in takewhile(bool, map(library().snug_setting_at, count())):
        if library().snug_setting_text(entry, b"name") in (b"loss", b"optimizer"):
            yield from library().snug_setting_text(entry, b"value").decode().split("|")


class Settings:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.plugins: dict[str, Any] = dict.fromkeys(built_in_names())

    def text(self, key: str, value: Any) -> str:
        is_plugin = callable(value) or isinstance(value, Optimizer)
        return add_plugin(self.job, key, value, self.plugins) if is_plugin else spell(value)

    def choice(self, key: str, value: Any) -> str:
        """One value of --vary, quoted if the commas between the values would otherwise part it."""
        entry = library().snug_setting_find(encode(key))
        if entry and library().snug_setting_text(entry, b"type") == b"list" and is_many(value):
            text = (
                "[" + ",".join(quoted(name) if PUNCTUATION.search(name) else name for name in map(spell, value)) + "]"
            )
            is_whole = '"' not in text
        else:
            text = self.text(key, value)
            is_whole = is_many(value) or not PUNCTUATION.search(text)
        return text if is_whole else json.dumps(text, ensure_ascii=False)

    def choices(self, key: str, values: Any) -> str:
        """A lone string is the flag's own list, as in "trees,mlp"."""
        return ",".join(self.choice(key, one) for one in values) if is_many(values) else self.text(key, values)

    def give(self, keywords: Mapping[str, Any]) -> None:
        for key, value in keywords.items():
            if value is None:
                continue
            if key == "progress":
                self.job.report_to(value)
            elif key in ("params", "set") and isinstance(value, Mapping):
                for name, each in value.items():
                    self.job.set("set", f"{name}={self.text(name, each)}")
            elif entry := library().snug_setting_find(encode(key)):
                self.give_flag(key, entry, value)
            elif self.job.name in ("detect", "predict", "evaluate", "explain", "export", "update"):
                self.job.set(key, spell(value))  # which fails, with the nearest name
            else:
                self.job.set("set", f"{key}={self.text(key, value)}")

    def give_flag(self, key: str, entry: int, value: Any) -> None:
        if not library().snug_setting_applies(entry, self.job.name.encode()):
            raise TypeError(f"{self.job.name}() does not take {key}")
        kind = library().snug_setting_text(entry, b"type")
        if key == "vary" and isinstance(value, Mapping):
            value = [f"{name}={self.choices(name, each)}" for name, each in value.items()]
        elif key == "space" and isinstance(value, Mapping):
            value = self.spell_space(value)
        elif key == "image" and is_many(value):
            value = ",".join(map(spell, value))
        if kind == b"list" and is_many(value):
            value = [quoted(spell(item)) for item in value]
        elif kind != b"repeated" and is_many(value):
            raise TypeError(f"{key} takes one value or a path, and not a {type(value).__name__}")
        for item in value if kind in (b"list", b"repeated") and is_many(value) else [value]:
            self.job.set(key, spell(item))

    def spell_space(self, space: Mapping[str, Any]) -> str:
        """A range is a dict of low, high and log, and any other collection holds choices."""
        plain = {
            name: {end: spell(each) for end, each in value.items()}
            if isinstance(value, Mapping)
            else [self.text(name, each) for each in (value if is_many(value) else [value])]
            for name, value in space.items()
        }
        return json.dumps(plain, ensure_ascii=False)
