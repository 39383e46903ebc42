/* On the simulator: runs a scenario over and over, making each CUDA call of each of its marked
 * library calls fail in turn. The scenario must end with all that it acquired released. */
#ifndef WORKMEM_SUPPORT_EACH_FAULT_H
#define WORKMEM_SUPPORT_EACH_FAULT_H

#include "test.h"

static struct {
    unsigned step, nth; /* fail the nth CUDA call of this marked call */
    unsigned steps_taken;
    bool struck;
} fault;

static inline void arm_fault(void) {
    if (fault.steps_taken++ == fault.step)
        sim_fail_call(fault.nth);
}

/* Whether the call failed, which it may do only for the planted fault, and under its own name. */
static inline bool failed_by_fault(wm_status status, const char *name) {
    const bool struck = fault.steps_taken - 1 == fault.step && sim_failed_call();
    sim_fail_call(0);
    fault.struck |= struck;
    if (!struck) {
        assert_ok(status);
        return false;
    }
    if (status == WM_OK) { /* It was one of the few that have a fallback. */
        assert_contains("cudaMalloc cudaStreamCreateWithFlags cudaLaunchHostFunc cudaMemGetInfo "
                        "cudaDeviceSetLimit",
                        sim_failed_call());
        assert_int_equal(cudaPeekAtLastError(), cudaSuccess);
        return false;
    }
    assert_contains(wm_last_error(), name);
    assert_int_equal(cudaPeekAtLastError(), cudaSuccess);
    return true;
}

/* A call that can be made again after it failed, and one that ends its object either way. */
#define assert_survives(call, name)                                                                \
    do {                                                                                           \
        arm_fault();                                                                               \
        if (failed_by_fault(call, name))                                                           \
            assert_ok(call);                                                                       \
    } while (0)
#define assert_ends(call, name) (arm_fault(), (void)failed_by_fault(call, name))

/* Gives the number of faults that struck. */
static inline unsigned with_each_fault(void (*scenario)(void)) {
    const sim_census before = sim_take_census();
    unsigned faults = 0;
    fault.step = 0;
    fault.nth = 1;
    do {
        fault.steps_taken = 0;
        fault.struck = false;
        scenario();
        const sim_census after = sim_take_census();
        assert_memory_equal(&after, &before, sizeof after);
        faults += fault.struck;
        fault.step += !fault.struck;
        fault.nth = fault.struck ? fault.nth + 1 : 1;
    } while (fault.step < fault.steps_taken);
    return faults;
}

#endif
