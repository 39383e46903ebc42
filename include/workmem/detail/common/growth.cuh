/* A kernel's side of growth. growth.h has the protocol. */
#ifndef WORKMEM_DETAIL_COMMON_GROWTH_CUH
#define WORKMEM_DETAIL_COMMON_GROWTH_CUH

#include "back_off.cuh"
#include "growth.h"
#include "primitives.cuh"

/* The memory of so many units may be used at once: it holds no data, so it needs no acquire. */
WMI_DEVICE wmi_u32 wmi_known_units(const wmi_growth *growth) {
    return wmi_load(&growth->size) / 2;
}

/* Whether the last wait for the host ended in failure. */
WMI_DEVICE bool wmi_has_failed(const wmi_growth *growth) {
    return wmi_load(&growth->failure) != 0;
}

/* `size` is that word as it was just read. */
WMI_DEVICE bool wmi_try_lock_growth(wmi_growth *growth, wmi_u32 size) {
    if (size & 1 || atomicCAS(&growth->size, size, size | 1) != size)
        return false;
    wmi_acquire(); /* released in wmi_unlock_growth */
    return true;
}

WMI_DEVICE void wmi_unlock_growth(wmi_growth *growth, wmi_u32 units) {
    wmi_release();
    wmi_store(&growth->size, units * 2);
}

/* The mailbox must be the kernels' to write. */
WMI_DEVICE void wmi_post_request(wmi_growth *growth, wmi_u32 mapped, wmi_u32 wanted) {
    wmi_store(&growth->asked_at, wmi_ticks());
    wmi_ask_host(growth->mailbox, wmi_mailbox_word(mapped, wanted));
}

/* Asks, once for each size, for more than `units`, or collects the answer. It does not wait. */
WMI_DEVICE void wmi_ask_ahead(wmi_growth *growth, wmi_u32 units) {
    if (units >= growth->max_units || wmi_load(&growth->size) != units * 2 ||
        !wmi_try_lock_growth(growth, units * 2))
        return;
    const wmi_u64 word = wmi_load_host(growth->mailbox);
    if (word == wmi_mailbox_word(units, 0) && wmi_load(&growth->asked_ahead) != units) {
        wmi_store(&growth->asked_ahead, units);
        wmi_post_request(growth, units, units + 1);
    }
    wmi_unlock_growth(growth, wmi_mailbox_mapped(word));
}

/* A failure stands for the rest of its grid's requests within 4 ms, so that a million of them are
 * quick. A later grid asks again, as the program may have freed memory before launching it. */
WMI_DEVICE wmi_u32 wmi_failure_period(void) {
    return wmi_grid_number() << 16 ^ wmi_ticks() / 4;
}

/* With the lock held, which it releases. The loop ends with an answer to its own request, or else
 * by the clock. That runs from the request, so once one is overdue no later thread waits at all. */
WMI_DEVICE wmi_growth_outcome wmi_ask_and_wait(wmi_growth *growth, wmi_u32 units) {
    wmi_growth_outcome outcome = WMI_GROWN;
    wmi_u32 mapped;
    for (bool asked = false;;) {
        /* The clock first: the thread may be held up for long between the two. */
        const bool overdue = wmi_ticks() - wmi_load(&growth->asked_at) > WMI_PATIENCE_TICKS;
        const wmi_u64 word = wmi_load_host(growth->mailbox);
        mapped = wmi_mailbox_mapped(word);
        if (mapped >= units) {
            wmi_store(&growth->failure, 0ull);
            break;
        }
        if (wmi_mailbox_wanted(word) ? overdue : asked) {
            outcome = wmi_mailbox_wanted(word) ? WMI_NO_ANSWER : WMI_HOST_REFUSED;
            const wmi_u32 failing =
                (outcome == WMI_HOST_REFUSED ? units : mapped + 1) << 2 | outcome;
            wmi_store(&growth->failure, (wmi_u64)wmi_failure_period() << 32 | failing);
            break;
        }
        if (!wmi_mailbox_wanted(word)) {
            wmi_post_request(growth, mapped, units);
            asked = true;
        }
        __nanosleep(2000);
    }
    wmi_unlock_growth(growth, mapped);
    return outcome;
}

/* Waits until at least `units` are mapped, or says why they cannot be. The loop ends because a
 * holder of the lock waits only for the host, for a bounded time, and then leaves. */
WMI_DEVICE wmi_growth_outcome wmi_grow_to(wmi_growth *growth, wmi_u32 units) {
    if (units > growth->max_units)
        return WMI_AT_MAXIMUM;
    for (wmi_u32 sleep = 4000;; wmi_back_off(sleep)) {
        const wmi_u32 size = wmi_load(&growth->size);
        if (size / 2 >= units)
            return WMI_GROWN;
        const wmi_u64 failure = wmi_load(&growth->failure);
        if (failure && failure >> 32 == wmi_failure_period() && (wmi_u32)failure >> 2 <= units)
            return (wmi_growth_outcome)(failure & 3);
        if (wmi_try_lock_growth(growth, size))
            return wmi_ask_and_wait(growth, units);
    }
}

#endif
