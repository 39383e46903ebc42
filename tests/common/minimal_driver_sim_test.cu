/* The library on a driver that does no more than CUDA promises. It is a program of its own, as the
 * library asks about the driver only once. */
#include "../support/objects.h"

static void a_driver_for_cuda_12_0_runs_everything(void) {
    sim_device_shape()->driver_version = 12000;
    sim_device_shape()->free_waits = false;
    counters *seen = DEVICE_ARRAY(counters, 1);
    const objects all = create_objects();
    use(all, seen);
    destroy(all);
    assert_stamped(seen, 1);
}

static void destroy_waits_for_kernels_where_cuda_free_does_not(void) {
    sim_device_shape()->free_waits = false;
    unsigned *finished = DEVICE_ARRAY(unsigned, 1);
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t busy = new_stream();
    const objects all = create_objects();
    LAUNCH_ON(keep_writing<unsigned>, 1, 1, 0, busy, wm_heap_get_ref(all.heap), finished);
    assert_ok(wm_heap_destroy(all.heap));
    assert_int_equal(*finished, 1);
    assert_ok(wm_launch(all.plan, WM_KERNEL(stamp), 4, busy, 0, seen));
    destroy({nullptr, all.arena, all.staging, all.plan});
    assert_int_equal(seen->blocks, 4);
    assert_cuda(cudaStreamDestroy(busy));
}

TEST_MAIN(TEST_ONCE(a_driver_for_cuda_12_0_runs_everything),
          TEST_SEEDS(destroy_waits_for_kernels_where_cuda_free_does_not, 8))
