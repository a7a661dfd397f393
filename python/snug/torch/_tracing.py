"""Watches PyTorch's ops: when each tensor is made and freed, and what is written that was there before."""

import functools
import math
import re
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from snug.torch._batches import tensors_in

# Beyond this, a tensor that is saved for the backward pass is only counted, and zeros take its place.
MOST_KEPT_BYTES = 16 << 20

NEEDS_CONTIGUOUS_INPUTS = re.compile("_norm|softmax|attention|pool|embedding|loss")
READS_FP32_UNDER_AUTOCAST = re.compile("layer_norm|group_norm|softmax|loss")
WRITES_FP32_UNDER_AUTOCAST = re.compile("softmax|loss")


def bytes_of(tensor: Tensor) -> int:
    if tensor.is_sparse:
        return bytes_of(tensor._values()) + bytes_of(tensor._indices())
    return int(tensor.numel() * tensor.element_size())


def storage_of(tensor: Tensor) -> Any:
    """None for a tensor that has none of its own."""
    try:
        return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):
        return None


@dataclass
class Block:
    """One allocation. It is alive from op number `born` until before op number `died`."""

    op: str
    size: int
    born: int
    died: int = sys.maxsize
    can_narrow: bool = False  # to 16 bits, under CUDA's autocast
    holders: int = 1


@functools.cache
def written_arguments(op: Any) -> list[tuple[int, str]]:
    """Batch norm's schema does not admit to writing its statistics."""
    return [
        (index, argument.name)
        for index, argument in enumerate(op._schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write) or argument.name in ("running_mean", "running_var")
    ]


def blocked_bytes(image: Tensor) -> int:
    """oneDNN rounds the channels up to whole vectors."""
    channels = max(1, image.shape[1])
    lanes = 1 if not image.is_cpu else 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
    return bytes_of(image) // channels * lanes * math.ceil(channels / lanes)


def uses_onednn(image: Tensor) -> bool:
    return bool(image.is_cpu and image.dtype == torch.float32 and torch.backends.mkldnn.is_available())


def convolution_scratch(image: Tensor, weight: Tensor, result: Tensor, is_backward: bool) -> list[int]:
    """Its tensors are reordered. Without oneDNN, the CPU also lays out every window of the image."""
    reordered = [bytes_of(image) if image.shape[1] <= 3 else blocked_bytes(image), blocked_bytes(result)]
    sizes = [*(reordered if is_backward else [max(sum(reordered) - bytes_of(result), reordered[1])]), bytes_of(weight)]
    if image.is_cpu and not uses_onednn(image):
        sizes.append(bytes_of(result) // max(1, result.shape[1]) * math.prod(weight.shape[1:]))
    return sizes


def weight_gradient_scratch(image: Tensor, weight: Tensor) -> int:
    """Where a kernel is larger than its image, each of oneDNN's threads sums a gradient of its own.

    Without AVX-512 it reserves four times what those take.
    """
    overhangs = any(side > limit for side, limit in zip(weight.shape[2:], image.shape[2:], strict=True))
    if not (overhangs and uses_onednn(image)):
        return 0
    copies = 1 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 4
    return int(copies * torch.get_num_threads() - 1) * bytes_of(weight)


def scratch_bytes(name: str, args: Any, inputs: list[Tensor], outputs: list[Tensor]) -> list[int]:
    """What a kernel allocates and frees within itself, which no mode can see."""
    if name in ("convolution", "_convolution"):
        return convolution_scratch(args[0], args[1], outputs[0], is_backward=False)
    if name == "convolution_backward":
        sizes, trains_weight = convolution_scratch(args[1], args[2], args[0], is_backward=True), args[-1][1]
        return [*sizes, weight_gradient_scratch(args[1], args[2])] if trains_weight else sizes
    if "_rnn" in name:  # its gates for every step, which are a third of its workspace, and its weights reordered
        workspaces = [bytes_of(tensor) // 3 for tensor in inputs + outputs if tensor.dtype == torch.uint8]
        return workspaces + [bytes_of(tensor) for tensor in inputs if tensor.ndim == 2]
    if NEEDS_CONTIGUOUS_INPUTS.search(name):
        return [bytes_of(tensor) for tensor in inputs if not tensor.is_sparse and not tensor.is_contiguous()]
    return []


class Tracer(TorchDispatchMode):
    """On leaving, it puts back the older tensors and the generators that its ops changed."""

    def __init__(self) -> None:
        super().__init__()
        self.ops = 0
        self.blocks: list[Block] = []
        self.live: dict[int, Block] = {}  # by the id of its storage
        self.gradients: dict[Tensor, Block] = {}  # by weight
        self.sparse_weights: set[Tensor] = set()
        self.originals: list[tuple[Tensor, Tensor]] = []
        self.generators: list[tuple[torch.Generator, Tensor]] = []
        self.changed: set[int] = set()  # the ids of older storages whose values did change
        self.kept_bytes = 0
        self.keeps_all = False  # so that gradients are right
        self.paused = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.paused:
            return op(*args, **kwargs)
        name = op._schema.name.partition("::")[2]
        if name == "_local_scalar_dense" and args[0].is_meta:
            return 1
        self.save_what_it_changes(op, args, kwargs)
        result = op(*args, **kwargs)
        self.count(name, args, tensors_in((args, kwargs)), tensors_in(result))
        return result

    def __exit__(self, *failure: Any) -> None:
        super().__exit__(*failure)
        for tensor, original in reversed(self.originals):
            if not torch.equal(tensor, original):
                self.changed.add(id(storage_of(tensor)))
                tensor.data.copy_(original)
        for generator, state in reversed(self.generators):
            generator.set_state(state)
        self.originals.clear()

    def save_what_it_changes(self, op: Any, args: Any, kwargs: dict[str, Any]) -> None:
        for index, name in written_arguments(op):
            for tensor in tensors_in(args[index] if index < len(args) else kwargs.get(name)):
                if not (tensor.is_meta or tensor.is_sparse or self.block_of(tensor)):
                    self.originals.append((tensor.detach(), tensor.detach().clone()))
        for argument in (*args, *kwargs.values()):
            if isinstance(argument, torch.Generator):
                self.generators.append((argument, argument.get_state()))

    def block_of(self, tensor: Tensor) -> Block | None:
        return self.live.get(id(storage_of(tensor)))

    def count(self, name: str, args: Any, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        if READS_FP32_UNDER_AUTOCAST.search(name):
            for block in filter(None, map(self.block_of, inputs)):
                block.can_narrow = False
        older = [] if name == "lift_fresh" else [id(storage_of(tensor)) for tensor in inputs]
        for tensor in outputs:
            storage = storage_of(tensor)
            if storage is not None and id(storage) not in self.live and id(storage) not in older:
                can_narrow = tensor.dtype == torch.float32 and not WRITES_FP32_UNDER_AUTOCAST.search(name)
                self.live[id(storage)] = block = Block(name, storage.nbytes(), self.ops, can_narrow=can_narrow)
                self.blocks.append(block)
                weakref.finalize(storage, self.forget, id(storage))
        for size in scratch_bytes(name, args, inputs, outputs):
            self.blocks.append(Block(name, size, self.ops, self.ops + 1, can_narrow=True))
        self.ops += 1

    def forget(self, key: int) -> None:
        self.release(self.live.pop(key))

    def release(self, block: Block) -> None:
        block.holders -= 1
        if block.holders == 0:
            block.died = self.ops

    def take_gradient(self, weight: Tensor) -> None:
        """A hook, which counts a gradient and drops it."""
        if weight.grad is not None:
            self.gradients.setdefault(weight, Block("gradient", bytes_of(weight.grad), self.ops))
            if weight.grad.is_sparse:
                self.sparse_weights.add(weight)
        weight.grad = None

    def unwatched(self, function: Callable[[], Tensor]) -> Tensor:
        self.paused = True
        try:
            return function()
        finally:
            self.paused = False

    def saving_little(self) -> Any:
        """A context in which a pass takes little more memory than inference does, but is counted in full."""
        return torch.autograd.graph.saved_tensors_hooks(self.pack, self.unwatched)

    def pack(self, tensor: Tensor) -> Callable[[], Tensor]:
        block = self.block_of(tensor)
        self.kept_bytes += block.size if block else 0
        steers_nothing = tensor.is_floating_point() or tensor.dtype == torch.uint8  # indices and masks do
        has_room = self.keeps_all or self.kept_bytes <= MOST_KEPT_BYTES
        if not block or not steers_nothing or has_room or block.size < 4096:
            return functools.partial(unchanged, self.unwatched(tensor.detach), tensor._version)
        shape, strides, options = tensor.shape, tensor.stride(), {"dtype": tensor.dtype, "device": tensor.device}
        cells = block.size // tensor.element_size()

        def stand_in() -> Tensor:
            return torch.zeros(cells, **options).as_strided(shape, strides)

        block.holders += 1
        weakref.finalize(stand_in, self.release, block)
        return stand_in


def unchanged(tensor: Tensor, version: int) -> Tensor:
    """Autograd makes this check itself only where there are no hooks."""
    if tensor._version != version:
        raise RuntimeError("a tensor that the backward pass needs has been changed in place")
    return tensor
