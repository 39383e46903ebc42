/* Each thread keeps its Collatz path in a vector, and files its start under the path's length. */
#include <stdio.h>
#include <workmem/workmem.hpp>

__global__ void walk(wm_heap_ref heap, wm_lists_ref by_length) {
    const int start = blockIdx.x * blockDim.x + threadIdx.x + 1;
    wm_vector<int> path(heap); /* freed at the end of its scope */
    for (int n = start; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
        if (!path.push_back(n))
            return;
    wm_lists_push(by_length, path.size(), start);
}

int main() try {
    wm::heap heap;
    wm::lists<int> by_length(heap, 200);
    walk<<<4, 250>>>(heap.ref(), by_length.ref());

    int *offsets, *starts;
    cudaMallocManaged(&offsets, 201 * sizeof *offsets);
    cudaMallocManaged(&starts, 1000 * sizeof *starts);
    by_length.to_sorted_csr(offsets, starts, 1000);
    heap.check(); /* each of these waits, and throws if a kernel had a failure */
    by_length.check();

    printf("the least start with a path of 111 steps is %d\n", starts[offsets[111]]);
    return starts[offsets[111]] == 27 ? 0 : 1;
} catch (const wm::error &error) {
    puts(error.what());
    return 1;
}
