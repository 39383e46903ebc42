/* Common mistakes, one to a build. mistakes.sh expects each to give one error, with the quoted
 * text. With MISTAKE 0 the file compiles. */
#include <workmem/workmem.hpp>

struct owning {
    __host__ __device__ ~owning() {}
};

struct alignas(32) wide {};

#if MISTAKE == 1 /* "take it by value, and not const" */
template <class Space>
__global__ void kernel(const __grid_constant__ Space space) {
    WM_ENTER(space);
}
const wm_kernel instances = WM_KERNEL(kernel);

#elif MISTAKE == 2 /* "the space must be the kernel's first template parameter" */
template <class T, class Space>
__global__ void kernel(Space space, T *out) {
    WM_ENTER(space);
    *out = T();
}
const wm_kernel instances = WM_KERNEL(kernel, float);

#elif MISTAKE == 3 /* "and its first parameter" */
template <class Space>
__global__ void kernel(float *, Space) {}
const wm_kernel instances = WM_KERNEL(kernel);

#elif MISTAKE == 4 /* "use a trivially copyable type" */
__global__ void kernel(wm_lists_ref lists) {
    wm_lists_push(lists, 0, owning());
}

#elif MISTAKE == 5 /* "aligned to at most 16 bytes" */
__global__ void kernel(wm_lists_ref lists) {
    wm_lists_writer<wide>(lists, 0).push({});
}

#elif MISTAKE == 6 /* "a place for each of 32 lanes" */
__global__ void kernel(wm_lists_ref lists) {
    __shared__ int staging[8];
    wm_lists_warp_writer<int>(lists, 0, staging).push_if(true, 1);
}

#elif MISTAKE == 7 /* "offsets are integers of 32 or 64 bits" */
void out(const wm::lists<int> &lists, float *offsets, int *values) {
    lists.to_csr(offsets, values, 1);
}
#endif
