"""The exceptions that carry the library's messages."""

import sys


class Error(RuntimeError):
    """The base of workmem's own errors. A bad argument is a TypeError or a ValueError."""

    __module__ = "workmem"


class OutOfMemoryError(Error, MemoryError):
    """A heap, an arena, a budget or the device has too little room."""

    __module__ = "workmem"


class MisuseError(Error):
    """A kernel broke a rule: a bad free, an overrun, an index out of range."""

    __module__ = "workmem"


class UnsupportedError(Error):
    """The call cannot be made on this device, on this object, or under graph capture."""

    __module__ = "workmem"


class CudaError(Error):
    """A CUDA call failed, as it does with no GPU or after a kernel has crashed."""

    __module__ = "workmem"


def cached_memory_note() -> str:
    """Names the memory that frameworks hold unused on the current device, or gives ""."""
    caches = []
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        caches.append(("PyTorch", cached, "torch.cuda.empty_cache()"))
    if cupy and cupy.is_available():
        cached = cupy.get_default_memory_pool().free_bytes()
        caches.append(
            ("CuPy", cached, "cupy.get_default_memory_pool().free_all_blocks()")
        )
    return "".join(
        f"\n  {name} has cached {cached >> 20:,} MiB, which workmem cannot grow into: "
        f"if the device is full, {remedy} returns it"
        for name, cached, remedy in caches
        if cached >> 20
    )
