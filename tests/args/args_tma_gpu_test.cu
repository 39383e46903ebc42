/* Real TMA copies, from descriptors that travel as args: inline, and through a staging whose memory
 * is reused for other descriptors. */
#include "../support/test.h"

#include <workmem/workmem.cuh>

#include <cudaTypedefs.h>

enum { SIDE = 32, TILE = 8, MATRICES = 12 };

typedef wm_sized_args<4 * sizeof(CUtensorMap), CUtensorMap> map_args;

/* Block b copies the tile at (TILE, TILE) of matrix b. */
static __global__ void copy_tiles([[maybe_unused]] const __grid_constant__ map_args args,
                                  [[maybe_unused]] int *out) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(128) int tile[TILE * TILE];
    __shared__ unsigned long long barrier;
    const auto tile_at = (unsigned)__cvta_generic_to_shared(tile);
    const auto barrier_at = (unsigned)__cvta_generic_to_shared(&barrier);
    const CUtensorMap *map = wm_args_array<0>(args).data() + blockIdx.x;
    asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" : : "l"(map) : "memory");
    asm volatile("mbarrier.init.shared.b64 [%0], 1;"
                 "fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%2], [%3, {%4, %4}], [%0];"
                 :
                 : "r"(barrier_at), "n"(sizeof tile), "r"(tile_at), "l"(map), "r"((int)TILE)
                 : "memory");
    for (unsigned done = 0; !done;) /* Ends: the copy delivers the bytes that were announced. */
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, "
                     "1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier_at)
                     : "memory");
    for (int i = 0; i < TILE * TILE; i++)
        out[blockIdx.x * TILE * TILE + i] = tile[i];
#endif
}

static CUtensorMap describe(int *matrix) {
    PFN_cuTensorMapEncodeTiled_v12000 encode;
#if CUDART_VERSION >= 12050
    assert_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                                 cudaEnableDefault));
#else
    assert_cuda(
        cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", (void **)&encode, cudaEnableDefault));
#endif
    const cuuint64_t extents[] = {SIDE, SIDE}, pitch = SIDE * sizeof *matrix;
    const cuuint32_t box[] = {TILE, TILE}, steps[] = {1, 1};
    CUtensorMap map;
    assert_int_equal(encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extents, &pitch, box,
                            steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                     CUDA_SUCCESS);
    return map;
}

static void tiles_are_copied_by_descriptors_in_args(void) {
    cudaFuncAttributes compiled;
    assert_cuda(cudaFuncGetAttributes(&compiled, copy_tiles));
    if (compiled.ptxVersion < 90)
        test_skip("TMA needs sm_90");
    static int counting[MATRICES * SIDE * SIDE];
    for (int i = 0; i < MATRICES * SIDE * SIDE; i++)
        counting[i] = i;
    int *matrices = DEVICE_ARRAY(int, MATRICES *SIDE *SIDE),
        *out = DEVICE_ARRAY(int, MATRICES *TILE *TILE);
    assert_cuda(cudaMemcpy(matrices, counting, sizeof counting, cudaMemcpyHostToDevice));
    CUtensorMap maps[MATRICES];
    for (int m = 0; m < MATRICES; m++)
        maps[m] = describe(matrices + m * SIDE * SIDE);

    wm_staging *staging;
    assert_ok(wm_staging_create(&staging, sizeof maps));
    for (int first = 0; first < MATRICES; first++) { /* staged until four are left */
        const int count = MATRICES - first;
        map_args args;
        assert_ok(wm_args_pack(&args, staging, 0, {maps + first, count}));
        LAUNCH(copy_tiles, count, 1, args, out);
        assert_ok(wm_args_release(&args, staging));
        const int *found = HOST_COPY(int, out, count *TILE *TILE);
        for (int i = 0; i < count * TILE * TILE; i++)
            assert_int_equal(found[i],
                             ((first + i / TILE / TILE) * SIDE + TILE + i / TILE % TILE) * SIDE +
                                 TILE + i % TILE);
    }
    assert_ok(wm_staging_destroy(staging));
}

TEST_MAIN(TEST_ONCE(tiles_are_copied_by_descriptors_in_args))
