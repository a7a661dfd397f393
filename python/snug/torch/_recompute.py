"""Which parts of a model to checkpoint, and doing so without updating their buffers twice."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint

from snug.torch._batches import tensors_in
from snug.torch._state import SavedBuffers, Slot

Forward = Callable[..., Any]
CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def layers_in(module: nn.Module) -> list[nn.Module]:
    return [each for each in module.modules() if not each._modules]


def is_scripted(module: nn.Module) -> bool:
    return type(module).__module__.startswith("torch.jit")


def is_chain(module: nn.Module) -> bool:
    return type(module).forward is nn.Sequential.forward and "forward" not in vars(module)


def is_block(module: nn.Module) -> bool:
    """Whether it has activations of its own to drop."""
    return bool(module._modules) or isinstance(module, nn.RNNBase)


def works_in_place(module: nn.Module) -> bool:
    """On its own input, which a checkpoint must keep."""
    first = next(iter(module), module) if is_chain(module) else module
    return works_in_place(first) if first is not module else bool(getattr(module, "inplace", False))


def run_chain(links: Iterable[Forward], value: Any) -> Any:
    for link in links:
        value = link(value)
    return value


class Recomputation:
    """A context, in which the model's parts have checkpointed `forward` methods. Outside it the model is as it was."""

    def __init__(self, model: nn.Module, changing: Iterable[Slot], coarseness: float = 1) -> None:
        self.changing = list(changing)
        self.forwards: dict[nn.Module, Forward] = {}
        self.parts: list[list[nn.Module]] = []
        self.replaced: dict[nn.Module, Forward | None] = {}
        # With n layers in parts of k, the parts' inputs and one part's activations take least near k = sqrt(n).
        self.part_layers = max(2, coarseness * math.sqrt(1.7 * len(layers_in(model))))
        if not is_scripted(model):
            self.divide(model)

    def __enter__(self) -> None:
        for module, forward in self.forwards.items():
            self.replaced[module] = vars(module).get("forward")
            vars(module)["forward"] = forward

    def __exit__(self, *_: object) -> None:
        for module, forward in self.replaced.items():
            if forward is None:
                del vars(module)["forward"]
            else:
                vars(module)["forward"] = forward

    def is_too_large(self, module: nn.Module) -> bool:
        """To be one part; only one that holds a container can be divided without losing its own activations."""
        if isinstance(module, nn.ModuleList | nn.ModuleDict):
            return True
        holds_container = any(isinstance(each, CONTAINERS) for each in module.modules())
        return holds_container and len(layers_in(module)) > self.part_layers and not is_scripted(module)

    def divide(self, module: nn.Module) -> None:
        if is_chain(module):
            self.forwards[module] = functools.partial(run_chain, list(self.links_of(module)))
            return
        repeats = isinstance(module, nn.ModuleList | nn.ModuleDict) and sum(map(is_block, module.children())) > 3
        for child in module.children():
            if self.is_too_large(child) and not (repeats and not isinstance(child, CONTAINERS)):
                self.divide(child)
            elif is_block(child) and not works_in_place(child) and not is_scripted(child):
                self.forwards[child] = self.checkpointed(child.forward, [child])

    def links_of(self, chain: nn.Sequential) -> Iterator[Forward]:
        """Its children, with each run of small ones as one part."""
        part: list[nn.Module] = []
        for child in chain:
            in_place, divides = works_in_place(child), self.is_too_large(child)
            is_full = sum(len(layers_in(each)) for each in [*part, child]) > self.part_layers
            if part and (divides or (is_full and not in_place)):
                yield self.checkpointed(functools.partial(run_chain, part), part)
                part = []
            if divides:
                self.divide(child)
            if divides or (in_place and not part):
                yield child
            else:
                part.append(child)
        if part:
            yield self.checkpointed(functools.partial(run_chain, part), part)

    def checkpointed(self, forward: Forward, modules: list[nn.Module]) -> Forward:
        self.parts.append(modules)
        inside = {each for module in modules for each in module.modules()}
        slots = [slot for slot in self.changing if slot.module in inside]

        def contexts() -> tuple[Any, Any]:
            return contextlib.nullcontext(), SavedBuffers(slots).standing_in()

        def run(*args: Any, **kwargs: Any) -> Any:
            inputs = tensors_in((args, kwargs))
            versions = [tensor._version for tensor in inputs]
            output = checkpoint(functools.partial(forward, **kwargs), *args, use_reentrant=False, context_fn=contexts)
            if versions != [tensor._version for tensor in inputs]:
                raise RuntimeError(f"{type(modules[0]).__name__} changes its input in place")
            return output

        return run
