#include "grower.h"

#include "bounds.h"
#include "host_page.h"
#include "service.h"
#include "size_variable.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { INITIAL_BYTES = 4 << 20 };

struct wmi_grower {
    wmi_client client; /* first, so that one converts to the other */
    wmi_host_page mailbox;
    wmi_map_function *map;
    void *owner;
    wmi_u32 max_units;
    atomic_bool settled; /* its size has not changed since the last wmi_grower_expect */

    pthread_mutex_t mutex; /* guards the owner's mappings, the host's turn and `fault` */
    char fault[160];       /* why the last request was refused, unless for want of memory */
};

wm_status wmi_growth_limit(const char *call, size_t max_bytes, size_t *limit) {
    size_t available, total;
    WMI_TRY(wmi_cuda(call, "asking for the device's memory", cudaMemGetInfo(&available, &total)));
    *limit = max_bytes ? wmi_least(max_bytes, total) : total;
    return WM_OK;
}

wm_status wmi_initial_size(const char *call, size_t limit, size_t *bytes) {
    WMI_TRY(wmi_size_variable(call, "WORKMEM_INITIAL_SIZE", bytes));
    *bytes = wmi_least(wmi_most(*bytes, INITIAL_BYTES), limit);
    return WM_OK;
}

/* A step takes 50 to 200 us whatever its size, so steps are as large as the waste allows: to four
 * times the size, but by at most 16 MiB and 1/32 of it. */
static wmi_u32 next_size(wmi_u32 units) {
    return units + (wmi_u32)wmi_least((size_t)3 * units, 8 + units / 32);
}

/* Gives the new size. On a card that is nearly full it halves the surplus until the step fits. */
static wmi_u32 grow(wmi_grower *grower, wmi_u32 units, wmi_u32 wanted) {
    if (wanted <= units || wanted > grower->max_units) /* from a kernel that overwrote its state */
        return units;
    wmi_u32 goal = (wmi_u32)wmi_least(wmi_most(next_size(units), wanted), grower->max_units);
    for (;; goal = wanted + (goal - wanted) / 2) {
        const wm_status status = grower->map("the driver refused", grower->owner, goal);
        if (status == WM_OK)
            return goal;
        if (goal == wanted) {
            snprintf(grower->fault, sizeof grower->fault, "%s",
                     status == WM_ERROR_NO_MEMORY ? "" : wm_last_error());
            return units;
        }
    }
}

static void answer(wmi_grower *grower, wmi_u32 units) {
    grower->settled = false;
    *grower->mailbox.words = wmi_mailbox_word(units, 0);
}

/* It passes over a paused owner, whose caller may be waiting for another owner's kernel. */
static bool serve(wmi_client *client) {
    wmi_grower *grower = (wmi_grower *)client;
    if (!wmi_mailbox_wanted(*grower->mailbox.words) || pthread_mutex_trylock(&grower->mutex) != 0)
        return false;
    const wmi_u64 word = *grower->mailbox.words;
    if (wmi_mailbox_wanted(word))
        answer(grower, grow(grower, wmi_mailbox_mapped(word), wmi_mailbox_wanted(word)));
    pthread_mutex_unlock(&grower->mutex);
    return true;
}

wm_status wmi_grower_create(const char *call, wmi_grower **grower, const wmi_context *context,
                            wmi_map_function *map, void *owner, wmi_u32 units, wmi_u32 max_units) {
    wmi_grower *made = *grower = malloc(sizeof *made);
    if (!made)
        return wmi_host_is_full(call);
    *made = (wmi_grower){.client = {serve, *context, NULL},
                         .map = map,
                         .owner = owner,
                         .max_units = max_units,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    WMI_TRY(wmi_host_page_open(call, &made->mailbox));
    answer(made, units);
    return wmi_service_add(call, &made->client);
}

void wmi_grower_destroy(wmi_grower *grower) {
    if (!grower)
        return;
    wmi_service_remove(&grower->client);
    wmi_host_page_close(&grower->mailbox, &grower->client.context);
    pthread_mutex_destroy(&grower->mutex);
    free(grower);
}

wmi_growth wmi_grower_state(const wmi_grower *grower, wmi_u32 units) {
    return (wmi_growth){
        .mailbox = grower->mailbox.on_device, .max_units = grower->max_units, .size = units * 2};
}

wmi_u32 wmi_grower_units(const wmi_grower *grower) {
    return wmi_mailbox_mapped(*grower->mailbox.words);
}

/* Only once for each size, so that a program that has stopped growing leaves the thread asleep. */
void wmi_grower_expect(wmi_grower *grower) {
    if (grower && !grower->settled && !atomic_exchange(&grower->settled, true))
        wmi_service_expect();
}

void wmi_grower_pause(wmi_grower *grower) {
    pthread_mutex_lock(&grower->mutex);
}

void wmi_grower_resume(wmi_grower *grower, wmi_u32 units) {
    answer(grower, units);
    pthread_mutex_unlock(&grower->mutex);
}

#define SAY(format, ...) wmi_fail(WM_ERROR_NO_MEMORY, "%s" format, wm_last_error(), __VA_ARGS__)

static void explain_refusal(wmi_grower *grower) {
    const bool locked = pthread_mutex_trylock(&grower->mutex) == 0; /* The driver may be stuck. */
    SAY("%s", locked && grower->fault[0] ? grower->fault : "the device is out of memory");
    if (locked)
        pthread_mutex_unlock(&grower->mutex);
}

void wmi_grower_explain(wmi_grower *grower, wmi_growth_outcome outcome, size_t max_bytes) {
    if (outcome == WMI_AT_MAXIMUM)
        SAY("it cannot grow past %s, which is options.max_bytes or all of the device's memory",
            wmi_bytes(max_bytes).text);
    else if (outcome == WMI_HOST_REFUSED)
        explain_refusal(grower);
    else
        SAY("%s", "the host did not answer a request for memory in 2 s, as happens in a stopped "
                  "process, a debugger or compute-sanitizer: there, set WORKMEM_INITIAL_SIZE to a "
                  "size that is enough");
}
