/* Objects among other contexts, threads and captures. */
#include "../support/driver.h"
#include "../support/objects.h"

static CUcontext current_context(void) {
    CUcontext context;
    DRIVER(CtxGetCurrent, 4000, &context);
    return context;
}

static void a_thread_with_no_context_is_left_with_none(void) {
    const auto get_current = (PFN_cuCtxGetCurrent_v4000)driver_call("cuCtxGetCurrent", 4000);
    counters *seen = DEVICE_ARRAY(counters, 1);
    const objects all = create_objects();
    CUcontext after = current_context();
    in_new_thread([&] {
        use(all, seen);
        destroy(all);
        get_current(&after);
    });
    assert_null(after);
    assert_stamped(seen, 1);
}

static void another_context_of_the_device_is_refused_and_stays_current(void) {
    counters *seen = DEVICE_ARRAY(counters, 1);
    const objects all = create_objects();
    use(all, seen);
    CUcontext second;
    DRIVER(CtxCreate, 3020, &second, 0, 0);
    use(all, seen, WM_ERROR_UNSUPPORTED, "created in another CUDA context of device 0");
    destroy(all);
    assert_ptr_equal(current_context(), second);
    DRIVER(CtxDestroy, 4000, second);
    assert_stamped(seen, 1);
}

static void objects_work_in_the_callers_own_context(void) {
    CUcontext own;
    DRIVER(CtxCreate, 3020, &own, 0, 0);
    counters *seen;
    assert_cuda(cudaMalloc(&seen, sizeof *seen));
    assert_cuda(cudaMemset(seen, 0, sizeof *seen));
    const objects all = create_objects();
    use(all, seen);
    in_new_thread([&] { use(all, seen); });
    assert_stamped(seen, 2);
    destroy(all);
    assert_cuda(cudaFree(seen));
    assert_ptr_equal(current_context(), own);
    DRIVER(CtxDestroy, 4000, own);
}

static void a_green_context_shares_the_primarys_objects(void) {
#ifdef WM_SIMULATOR
    test_skip("the simulator has no green contexts");
#else
    counters *seen = DEVICE_ARRAY(counters, 1);
    const objects all = create_objects();
    CUdevResource sms, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    unsigned parts = 1;
    DRIVER(DeviceGetDevResource, 12040, 0, &sms, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(DevSmResourceSplitByCount, 12040, &part, &parts, &sms, nullptr, 0, 8);
    DRIVER(DevResourceGenerateDesc, 12040, &description, &part, 1);
    DRIVER(GreenCtxCreate, 12040, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    DRIVER(CtxFromGreenCtx, 12040, &context, green);
    DRIVER(CtxPushCurrent, 4000, context);
    use(all, seen);
    const objects made_in_green = create_objects();
    use(made_in_green, seen);
    destroy(made_in_green);
    assert_ptr_equal(current_context(), context);
    DRIVER(CtxPopCurrent, 4000, &context);
    destroy(all);
    DRIVER(GreenCtxDestroy, 12040, green);
    assert_stamped(seen, 2);
#endif
}

static void an_object_that_outlives_its_context_says_so(void) {
    CUcontext brief;
    DRIVER(CtxCreate, 3020, &brief, 0, 0);
    counters *seen;
    assert_cuda(cudaMalloc(&seen, sizeof *seen));
    const objects all = create_objects();
    use(all, seen);
    DRIVER(CtxDestroy, 4000, brief);
    use(all, seen, WM_ERROR_CUDA, "context has been destroyed");
    destroy(all, WM_ERROR_CUDA, "context has been destroyed");
}

/* Each destroy unmaps memory that a running kernel is writing to. */
static void destroy_waits_for_kernels_and_invalidates_no_capture(void) {
    unsigned *finished = DEVICE_ARRAY(unsigned, 1);
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t busy = new_stream(), capturing;
    assert_cuda(cudaStreamCreate(&capturing));
    const unsigned blocks = SIZED(100000, 4);
    const objects all = create_objects();
    const cudaGraphExec_t graph = captured(capturing, [&] {
        assert_cuda(cudaMemsetAsync(finished, 0, 1, capturing));
        LAUNCH_ON(keep_writing<unsigned>, 1, 1, 0, busy, wm_heap_get_ref(all.heap), finished);
        in_new_thread([&] { assert_ok(wm_heap_destroy(all.heap)); });
        assert_ok(wm_launch(all.plan, WM_KERNEL(stamp), blocks, busy, 0, seen));
        in_new_thread([&] { destroy({nullptr, all.arena, all.staging, all.plan}); });
    });
    assert_int_equal(*HOST_COPY(unsigned, finished, 1), 1);
    assert_stamped(seen, blocks);
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(busy));
    assert_cuda(cudaStreamDestroy(capturing));
}

static void checking_a_checked_heap_invalidates_no_capture(void) {
    wm_heap *heap;
    assert_ok(wmi_heap_create_checked(&heap, MiB, nullptr));
    cudaStream_t capturing = new_stream(), other = new_stream();
    assert_cuda(cudaGraphExecDestroy(captured(capturing, [&] {
        assert_ok(wm_heap_reset(heap, capturing));
        assert_ok(wm_heap_check(heap, other));
        assert_ok(wm_heap_check_leaks(heap, other));
    })));
    assert_ok(wm_heap_destroy(heap));
    assert_cuda(cudaStreamDestroy(capturing));
    assert_cuda(cudaStreamDestroy(other));
}

TEST_MAIN(TEST(destroy_waits_for_kernels_and_invalidates_no_capture),
          TEST_ONCE(checking_a_checked_heap_invalidates_no_capture),
          TEST_ONCE(a_thread_with_no_context_is_left_with_none),
          TEST_ONCE(another_context_of_the_device_is_refused_and_stays_current),
          TEST_ONCE(objects_work_in_the_callers_own_context),
          TEST_ONCE(a_green_context_shares_the_primarys_objects),
          TEST_ONCE(an_object_that_outlives_its_context_says_so))
