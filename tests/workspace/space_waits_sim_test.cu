/* Every wait of a workspace or a reduction sleeps: on a GPU, lanes that spin can starve the lane
 * that they wait for. Here only a sleep ends a wait, so one that spins is stopped as a hang. */
static void (*on_sleep)(void);
static unsigned sleeps;
#define __nanosleep(time) ((void)(time), sleeps++, on_sleep())

#include "../support/reduce.h"

static void assert_sleeps_once(void (*kernel)(void), void (*unblock)(void)) {
    on_sleep = unblock;
    sleeps = 0;
    LAUNCH(kernel, 1, 1);
    assert_cuda(cudaDeviceSynchronize());
    assert_int_equal(sleeps, 1);
}

static wmi_locked_cell<triple, wm_sum> cell;

static __global__ void fold_into_a_held_cell(void) {
    cell.lock = 1;
    cell.fold(wm_sum(), {1, 2, 3}, WMI_IN_GRID);
}

static void a_wait_for_a_cell_sleeps(void) {
    assert_sleeps_once(fold_into_a_held_cell, [] { cell.lock = 0; });
}

static wmi_grid_record grid_record;

static __global__ void arrive_while_the_rows_are_cleared(void) {
    grid_record.state = (wmi_u64)wmi_grid_id() << 32 | 1;
    wmi_claim_chunk(&grid_record, grid_record.state, 1);
}

static __global__ void arrive_while_the_records_are_locked(void) {
    grid_record.state = WMI_RECORD_LOCK;
    wmi_find_record(&grid_record, 1);
}

static void a_wait_for_clear_rows_sleeps(void) {
    assert_sleeps_once(arrive_while_the_rows_are_cleared, [] { grid_record.state++; });
    assert_sleeps_once(arrive_while_the_records_are_locked, [] { grid_record.state = 0; });
}

static struct {
    wmi_pool_metadata metadata;
    wmi_u32 lock;
} pool;

static __global__ void lease_a_held_slot(void) {
    wmi_scratch slots = {};
    slots.count = slots.shards = 1;
    wmi_lease lease;
    pool.lock = 1;
    wmi_lock_slot(&pool.metadata, slots, 0, &lease);
}

static __global__ void lock_a_range_of_another_size(void) {
    pool.metadata.ranges[0].word = WMI_RANGE_SIZE_UNIT + 1;
    wmi_lock_range(&pool.metadata.ranges[0].word, 2);
}

static void waits_for_a_slot_sleep(void) {
    assert_sleeps_once(lease_a_held_slot, [] { pool.lock = 0; });
    assert_sleeps_once(lock_a_range_of_another_size, [] { pool.metadata.ranges[0].word--; });
}

TEST_MAIN(TEST_ONCE(a_wait_for_a_cell_sleeps), TEST_ONCE(a_wait_for_clear_rows_sleeps),
          TEST_ONCE(waits_for_a_slot_sleep))
