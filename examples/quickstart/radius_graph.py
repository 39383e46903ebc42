"""A radius graph in PyTorch: each point's neighbours, in one pass and with no cap on their number."""

import torch
import workmem
from scipy.spatial import KDTree

SOURCE = r"""
#include <workmem/workmem.cuh>

extern "C" __global__ void search(wm_lists_ref near, const double *xy, int count, double radius) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    wm_lists_writer<int> mine(near, i);
    for (int j = 0; j < count; j++) {
        const double dx = xy[2 * i] - xy[2 * j], dy = xy[2 * i + 1] - xy[2 * j + 1];
        if (dx * dx + dy * dy <= radius * radius)
            mine.push(j);
    }
}
"""

count, radius = 20_000, 0.02
torch.manual_seed(1)
points = torch.rand(count, 2, dtype=torch.float64, device="cuda")
search = workmem.Module(SOURCE).get_function("search")
with workmem.Heap() as heap, workmem.Lists(heap, count, torch.int32) as near:
    search(count // 256 + 1, 256, (near, points, count, radius))
    neighbours = workmem.torch.jagged(near)
    adjacency = workmem.torch.sparse_csr(near)

xy = points.cpu().numpy()
expected = KDTree(xy).query_ball_point(xy, radius, return_sorted=True)
padded = neighbours.to_padded_tensor(-1).tolist()
assert [[j for j in row if j >= 0] for row in padded] == list(expected)
degrees = adjacency @ torch.ones(count, device="cuda")
assert degrees.tolist() == [len(row) for row in expected]
print(f"{len(neighbours.values()):,} edges match SciPy")
