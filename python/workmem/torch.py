"""PyTorch: lists as jagged and sparse tensors, in PyTorch's memory and on its current stream."""

from typing import Any

try:
    import torch
except ImportError as error:
    raise ImportError(
        "workmem.torch needs PyTorch: pip install 'workmem[torch]'"
    ) from error

from ._context import size
from ._lists import Lists

__all__ = ["jagged", "sparse_csr"]


def _torch_dtype(dtype: Any) -> Any:
    if dtype.kind not in "biufc":
        raise TypeError(f"PyTorch has no dtype for {dtype}: use Lists.to_csr()")
    return getattr(torch, dtype.name)


def _export(
    lists: Lists, item: Any, shape: Any, capacity: int | None, sort: bool
) -> Any:
    """Gives (offsets, values). It waits and checks only if there is no capacity."""
    device = torch.device("cuda", lists.device)
    stream = torch.cuda.current_stream(device)
    offsets = torch.empty(len(lists) + 1, dtype=torch.int64, device=device)
    if capacity is None:
        values = torch.empty((lists.total(stream), *shape), dtype=item, device=device)
    else:
        values = torch.zeros(
            (size("capacity", capacity), *shape), dtype=item, device=device
        )
    lists.to_csr_into(offsets, values, sort=sort, stream=stream)
    return offsets, values


def _is_capturing(lists: Lists) -> bool:
    return lists._context.is_capturing(
        torch.cuda.current_stream(lists.device).cuda_stream
    )


def jagged(
    lists: Lists,
    *,
    sort: bool = False,
    capacity: int | None = None,
    max_length: int | None = None,
) -> Any:
    """Checks the lists, and gives them as a nested tensor with the jagged layout.

    Under torch.cuda.graph nothing can be read back, so give `capacity`, the most items in all, and
    `max_length`, the most in one list. After a replay, lists.check() raises if the first was too
    small. PyTorch would cut lists at the second, so there a device assertion fails.
    """
    if _is_capturing(lists) and (capacity is None or max_length is None):
        raise ValueError(
            "under graph capture, jagged() needs capacity= and max_length="
        )
    item = _torch_dtype(lists.dtype.base)
    offsets, values = _export(lists, item, lists.dtype.shape, capacity, sort)
    lengths = offsets.diff()
    shortest, longest = 0, max_length
    if _is_capturing(lists):
        torch._assert_async((lengths <= size("max_length", longest)).all())
    elif len(lists):
        shortest, longest = torch.stack(lengths.aminmax()).tolist()
        lists.check(torch.cuda.current_stream(lists.device))
        if max_length is not None and longest > max_length:
            raise ValueError(
                f"a list has {longest:,} items, but max_length is {max_length:,}"
            )
    return torch.nested.nested_tensor_from_jagged(
        values, offsets, min_seqlen=shortest, max_seqlen=max_length or longest or 0
    )


def sparse_csr(lists: Lists, columns: int | None = None) -> Any:
    """Checks the lists, and gives a sparse CSR tensor with a sorted row for each.

    An item is a column, whose value is a float32 1, or has the two fields (column, value). The
    matrix is square unless `columns` is given. PyTorch requires a row's columns to differ. It
    needs the number of items on the host, so under capture use jagged() or Lists.to_csr_into().
    """
    column, value = lists._matrix_fields()
    columns = len(lists) if columns is None else size("columns", columns, 63)
    if lists.dtype.names:
        offsets, items = _export(
            lists, torch.uint8, (lists.dtype.itemsize,), None, True
        )
        indices = _field(items, *column).long()
    else:
        offsets, items = _export(lists, _torch_dtype(lists.dtype), (), None, True)
        indices = items.long()
    if len(indices) and not 0 <= int(indices.min()) <= int(indices.max()) < columns:
        raise ValueError(f"a column is outside 0 to {columns - 1:,}: pass columns=")
    data = (
        _field(items, *value)
        if value
        else torch.ones_like(indices, dtype=torch.float32)
    )
    return torch.sparse_csr_tensor(
        offsets, indices, data, (len(lists), columns), check_invariants=False
    )


def _field(items: Any, dtype: Any, offset: int) -> Any:
    field = torch.empty(len(items), dtype=_torch_dtype(dtype), device=items.device)
    if len(items):
        field.view(torch.uint8).view(-1, dtype.itemsize).copy_(
            items.narrow(1, offset, dtype.itemsize)
        )
    return field
