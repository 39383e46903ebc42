/* The drop-in's heaps, one for each CUDA context, and the files whose kernels use them.
 *
 * Each context has a lock of its own, so that waiting for one device holds up no launch on another,
 * which the first might be waiting for. */
#include <workmem/detail/dropin/host_link.h>

#include "common/bounds.h"
#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "environment.h"
#include "heap/create.h"
#include "heap/grow.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* Pages are sized for growth to the whole card. Fewer could not serve many sizes at once. */
    SMALLEST_BYTES = 32 << 20,
    DEFAULT_BYTES = 1 << 30,
    DEFAULT_SHARE = 4, /* but no more than this part of the free memory */
};

typedef struct context_state {
    wmi_context context;  /* its `handle` and `device` never change */
    pthread_mutex_t lock; /* guards the rest, and each file's `bound` for this context */
    wm_heap *heap;
    cudaStream_t stream;   /* non-blocking, as the program's own streams may be under capture */
    size_t limit;          /* the size that was asked for */
    size_t bound_capacity; /* the heap's, when the files got their handles */
    bool handed_out;       /* by wm_dropin_get_heap, so that it cannot be replaced */
    bool explained;        /* why the last call failed; once is enough */
} context_state;

static context_state states[WMI_DROPIN_CONTEXTS];
static atomic_size_t state_count;
static pthread_mutex_t states_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_rwlock_t files_lock = PTHREAD_RWLOCK_INITIALIZER; /* taken before a context's */
static wmi_dropin_file *files;

void wmi_dropin_add_file(wmi_dropin_file *file) {
    pthread_rwlock_wrlock(&files_lock);
    file->next = files;
    files = file;
    pthread_rwlock_unlock(&files_lock);
}

void wmi_dropin_remove_file(wmi_dropin_file *file) {
    pthread_rwlock_wrlock(&files_lock);
    wmi_dropin_file **link = &files;
    while (*link && *link != file)
        link = &(*link)->next;
    if (*link)
        *link = file->next;
    pthread_rwlock_unlock(&files_lock);
}

static wm_status print_stats(const context_state *here) {
    if (!here->heap || !wmi_dropin_stats_wanted())
        return WM_OK;
    wmi_context_scope scope;
    WMI_TRY(wmi_context_push("WORKMEM_STATS", &here->context, &scope));
    const wm_status status = wmi_dropin_print_stats(here->heap, here->context.device, here->stream);
    wmi_context_leave(&scope);
    return status;
}

static void report_at_exit(void) {
    for (context_state *here = states; here < states + state_count; here++) {
        pthread_mutex_lock(&here->lock);
        print_stats(here);
        pthread_mutex_unlock(&here->lock);
    }
}

/* ---- With both locks held, and the context entered ---- */

/* Puts the name of the call that the program made before the heap's own message. */
static wm_status explained_by(const char *call, wm_status status) {
    return status == WM_OK ? WM_OK : wmi_fail(status, "%s: %s", call, wm_last_error());
}

/* `limit` is the program's own, or 0 if it has set none. */
static wm_status choose_size(const char *call, size_t limit, size_t *bytes) {
    size_t wanted;
    WMI_TRY(wmi_dropin_size_wanted(call, &wanted));
    wanted = wmi_most(wanted, limit);
    if (wanted == 0) {
        size_t free_bytes, total;
        WMI_TRY(wmi_cuda(call, "asking for the free memory", cudaMemGetInfo(&free_bytes, &total)));
        wanted = wmi_least(free_bytes / DEFAULT_SHARE, DEFAULT_BYTES);
    }
    *bytes = wmi_most(wanted, SMALLEST_BYTES);
    return WM_OK;
}

/* One that can grow to the whole card, where the device allows: by itself, unless it is `sized`.
 * Release with wm_heap_destroy. */
static wm_status new_heap(const char *call, size_t bytes, bool sized, wm_heap **heap) {
    size_t free_bytes, total;
    WMI_TRY(wmi_cuda(call, "asking for the free memory", cudaMemGetInfo(&free_bytes, &total)));
    if (bytes > free_bytes)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: a heap of %s is wanted, but the device has %s free", call,
                        wmi_bytes(bytes).text, wmi_bytes(free_bytes).text);
    wmi_heap_kind kind = {.checked = files && files->create == wmi_heap_create_checked,
                          .automatic = !sized,
                          .tells_of_crash = true};
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = total;
    wm_status status = wmi_heap_create(heap, bytes, &options, kind);
    kind.automatic = false;
    if (status == WM_ERROR_UNSUPPORTED)
        status = wmi_heap_create(heap, bytes, NULL, kind);
    WMI_TRY(explained_by(call, status));
    /* Registered after CUDA's own handlers, it runs before them. */
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (wmi_dropin_stats_wanted() && !atomic_flag_test_and_set(&registered))
        atexit(report_at_exit);
    return WM_OK;
}

static size_t capacity_of(const context_state *here) {
    return here->heap ? wmi_heap_capacity(here->heap) : 0;
}

static void unbind_files(context_state *here) {
    for (wmi_dropin_file *file = files; file; file = file->next)
        file->bound[here - states] = false;
    here->bound_capacity = capacity_of(here);
}

/* A handle from before the heap grew still works, but a fresh one spreads load over the
 * new pages. */
static wm_status bind_files(const char *call, context_state *here) {
    if (here->bound_capacity != capacity_of(here))
        unbind_files(here);
    for (wmi_dropin_file *file = files; file; file = file->next) {
        if (file->bound[here - states])
            continue;
        const cudaError_t error = file->bind(here->heap, here->stream);
        if (error == cudaErrorInvalidSymbol)
            continue; /* A constructor is launching, and this file's has yet to register it. */
        if (error != cudaErrorNoKernelImageForDevice) /* or else none of its kernels can run here */
            WMI_TRY(wmi_cuda(call, "giving the heap to a file's kernels", error));
        WMI_TRY(
            wmi_cuda(call, "waiting for the handle's copy", cudaStreamSynchronize(here->stream)));
        file->bound[here - states] = true;
    }
    return WM_OK;
}

static wm_status first_heap(const char *call, context_state *here, bool sized) {
    if (!here->stream)
        WMI_TRY(wmi_cuda(call, "creating a stream",
                         cudaStreamCreateWithFlags(&here->stream, cudaStreamNonBlocking)));
    return new_heap(call, here->limit, sized, &here->heap);
}

static wm_status make_and_bind(const char *call, context_state *here) {
    if (!here->heap) {
        WMI_TRY(choose_size(call, 0, &here->limit));
        WMI_TRY(first_heap(call, here, wmi_dropin_size_is_set()));
    }
    return bind_files(call, here);
}

static wm_status switch_to(const char *call, context_state *here, wm_heap *heap) {
    here->heap = heap;
    unbind_files(here);
    return bind_files(call, here);
}

/* Files are bound again at once, as a graph can be launched with no word to us. Until all are, the
 * old heap has to stay. */
static wm_status replace_heap(const char *call, context_state *here, size_t bytes) {
    wm_heap *const old = here->heap;
    wm_heap *other = NULL;
    WMI_TRY(new_heap(call, bytes, true, &other));
    const wm_status status = switch_to(call, here, other);
    if (status == WM_OK) {
        here->limit = bytes;
        return explained_by(call, wm_heap_destroy(old));
    }
    switch_to(call, here, old);
    wm_heap_destroy(other);
    return status;
}

/* CUDA lets a program set its limit after launches that did not allocate, and those have already
 * made the heap. It then grows, or is replaced if nothing depends on it, or else stays as it is. */
static wm_status resize_heap(const char *call, context_state *here, size_t bytes) {
    if (bytes == here->limit && !here->heap->grower)
        return WM_OK;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    WMI_TRY(wmi_wait_for_device(call));
    WMI_TRY(explained_by(call, wm_heap_get_stats(here->heap, &stats, here->stream)));
    const bool needed = here->handed_out || stats.allocations > 0;
    if (bytes < here->limit)
        return needed ? WM_OK : replace_heap(call, here, bytes);
    const wm_status status = wm_heap_grow(here->heap, bytes, here->stream);
    if (status == WM_ERROR_UNSUPPORTED && !needed)
        return replace_heap(call, here, bytes);
    WMI_TRY(explained_by(call, status));
    here->limit = bytes;
    return wmi_heap_stop_growing((wmi_heap_call){call, here->heap, here->stream});
}

static wm_status apply_limit(const char *call, context_state *here, size_t limit) {
    size_t bytes = 0;
    WMI_TRY(choose_size(call, wmi_most(limit, 1), &bytes));
    if (here->heap)
        return resize_heap(call, here, bytes);
    here->limit = bytes;
    return first_heap(call, here, true);
}

static bool is_ready(const context_state *here) {
    for (const wmi_dropin_file *file = files; file; file = file->next)
        if (!file->bound[here - states])
            return false;
    return here->heap && here->bound_capacity == capacity_of(here);
}

static wm_status ready(const char *call, context_state *here, void *unused) {
    (void)unused;
    if (is_ready(here)) {
        wmi_grower_expect(here->heap->grower);
        return WM_OK;
    }
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &here->context, &scope));
    const wm_status status = make_and_bind(call, here);
    wmi_context_leave(&scope);
    return status;
}

static wm_status hand_out(const char *call, context_state *here, void *heap) {
    WMI_TRY(ready(call, here, NULL));
    here->handed_out = true;
    *(wm_heap **)heap = here->heap;
    return WM_OK;
}

/* The device runtime's cudaMalloc, and code compiled without the drop-in, still use the built-in
 * heap. CUDA reserves that only when such a kernel is launched, so the limit costs other programs
 * nothing. It is capped so that such a launch finds room beside our heap. CUDA refuses it once the
 * built-in heap is in use, which does not stop ours from changing. */
static void pass_limit_on(size_t limit) {
    size_t free_bytes, total;
    if (wmi_succeeds(cudaMemGetInfo(&free_bytes, &total)))
        wmi_succeeds(cudaDeviceSetLimit(cudaLimitMallocHeapSize, wmi_least(limit, free_bytes / 2)));
}

static wm_status set_limit(const char *call, context_state *here, void *bytes) {
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &here->context, &scope));
    const wm_status status = apply_limit(call, here, *(const size_t *)bytes);
    if (status == WM_OK)
        pass_limit_on(*(const size_t *)bytes);
    wmi_context_leave(&scope);
    return status;
}

static wm_status get_limit(const char *call, context_state *here, void *bytes) {
    if (!here->heap)
        return choose_size(call, 0, bytes);
    *(size_t *)bytes = here->limit;
    return WM_OK;
}

/* A reset would leave the heap's mappings behind. The heap goes even if the device has faulted. */
static wm_status end_heap(const char *call, context_state *here, void *unused) {
    (void)unused;
    const wm_status printed = print_stats(here);
    const wm_status destroyed = wm_heap_destroy(here->heap);
    if (here->stream && !wmi_context_is_destroyed(&here->context))
        wmi_succeeds(cudaStreamDestroy(here->stream));
    here->heap = NULL;
    here->stream = NULL;
    here->handed_out = false;
    here->explained = printed != WM_OK;
    unbind_files(here);
    return explained_by(call, destroyed != WM_OK ? destroyed : printed);
}

/* ---- The entries ---- */

/* NULL if there is no room for another. */
static context_state *state_of(const wmi_context *context) {
    pthread_mutex_lock(&states_lock);
    context_state *here = states;
    while (here < states + state_count &&
           (here->context.handle != context->handle || here->context.device != context->device))
        here++;
    if (here == states + WMI_DROPIN_CONTEXTS) {
        here = NULL;
    } else if (here == states + state_count) {
        *here = (context_state){.context = *context, .lock = PTHREAD_MUTEX_INITIALIZER};
        state_count++;
    }
    pthread_mutex_unlock(&states_lock);
    return here;
}

static wm_status in_current_context(const char *call,
                                    wm_status (*work)(const char *, context_state *, void *),
                                    void *argument) {
    wmi_context context;
    WMI_TRY(wmi_context_current(call, &context));
    context_state *here = state_of(&context);
    if (!here)
        return wmi_fail(WM_ERROR_UNSUPPORTED, "%s: the drop-in serves %d CUDA contexts at most",
                        call, WMI_DROPIN_CONTEXTS);
    pthread_rwlock_rdlock(&files_lock);
    pthread_mutex_lock(&here->lock);
    if (wmi_context_is_destroyed(
            &here->context)) { /* after a reset, which no hook need have seen */
        end_heap(call, here, NULL);
        here->context.id = context.id;
    }
    const wm_status status = work(call, here, argument);
    if (status != WM_OK && !here->explained)
        wmi_dropin_explain_failure();
    here->explained = status != WM_OK;
    pthread_mutex_unlock(&here->lock);
    pthread_rwlock_unlock(&files_lock);
    return status;
}

wm_status wmi_dropin_ready(void) {
    return in_current_context("readying the drop-in's heap", ready, NULL);
}

wm_status wm_dropin_get_heap(wm_heap **heap) {
    if (!heap)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the result is NULL", __func__);
    *heap = NULL;
    return in_current_context(__func__, hand_out, heap);
}

wm_status wmi_dropin_set_limit(size_t bytes) {
    return in_current_context("cudaDeviceSetLimit", set_limit, &bytes);
}

wm_status wmi_dropin_get_limit(size_t *bytes) {
    return in_current_context("cudaDeviceGetLimit", get_limit, bytes);
}

wm_status wmi_dropin_before_reset(void) {
    return in_current_context("cudaDeviceReset", end_heap, NULL);
}
