/* An optional C++17 layer over the rest: owners for host objects, and typed new and delete for
 * kernels. A host compiler sees the first, NVRTC the second, and nvcc both.
 * examples/quickstart/cpp.cu is a whole program.
 *
 * An owner is move-only. Its constructor and members throw wm::error where the C call of the same
 * name fails, and otherwise have that call's contract. Its destructor is the destroy call, and
 * ignores a failure. It converts to the C pointer, so that any other call is
 * `wm::check(wm_heap_trim(heap, stream))`. It also has get() and release(), as a
 * unique_ptr does. */
#ifndef WORKMEM_WORKMEM_HPP
#define WORKMEM_WORKMEM_HPP

#if defined(__CUDACC__) || defined(WM_SIMULATOR)
#include "detail/heap/objects.cuh"
#include "workmem.cuh"

/* ---- New and delete ----
 *
 * Waits:   as wm_malloc and wm_free do.
 * Threads: any, under any divergence.
 * Errors:  out of memory gives NULL, constructs nothing, and leaves a record for wm_heap_check. */

/* Makes a T from `arguments`, at any alignment that the type has. wm_delete ends it. */
template <class T, class... Arguments>
WMI_DEVICE T *wm_new(wmi_heap_at heap, Arguments &&...arguments) {
    void *memory = wmi_allocate_for<T>(heap.heap, 1, 0, heap.at);
    return memory ? wmi_construct<T>(0, memory, static_cast<Arguments &&>(arguments)...) : nullptr;
}

/* Destroys and frees what wm_new made. It does nothing with NULL. `object` may point to a base
 * class that has a virtual destructor, if that is the first base. */
template <class T>
WMI_DEVICE void wm_delete(wmi_heap_at heap, T *object) {
    if (object)
        object->~T();
    wm_free(heap.heap, (void *)object, heap.at);
}

/* Makes `count` objects, as `new T[count]` does: numbers are not zeroed. wm_delete_array ends
 * them. */
template <class T>
WMI_DEVICE T *wm_new_array(wmi_heap_at heap, size_t count) {
    char *memory = (char *)wmi_allocate_for<T>(heap.heap, count, wmi_array_cookie<T>, heap.at);
    if (!memory)
        return nullptr;
    T *objects = (T *)(memory + wmi_array_cookie<T>);
    if constexpr (wmi_array_cookie<T> != 0)
        ((size_t *)objects)[-1] = count;
    for (size_t i = 0; i < count; i++)
        ::new (wmi_place_at{(void *)(objects + i)}) T;
    return objects;
}

/* Destroys and frees what wm_new_array made. It does nothing with NULL. */
template <class T>
WMI_DEVICE void wm_delete_array(wmi_heap_at heap, T *objects) {
    if (!objects)
        return;
    if constexpr (wmi_array_cookie<T> != 0)
        wmi_destroy(objects, ((const size_t *)objects)[-1]);
    wm_free(heap.heap, (char *)objects - wmi_array_cookie<T>, heap.at);
}

#endif
#ifndef __CUDACC_RTC__
#include "detail/common/host_owner.hpp"
#include "workmem.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <type_traits>
#include <vector>

/* ---- Errors and owners ---- */

/* clang-format off */
namespace wm { class error; class heap; class arena; class pool; class plan; class staging; }
namespace wm { template <class T> class lists; inline void check(wm_status status); }
/* clang-format on */

/* A failed call. what() is the text of wm_last_error(). */
class wm::error : public std::runtime_error {
  public:
    error(wm_status status, const char *text) : std::runtime_error(text), wmi_status(status) {}
    wm_status status() const {
        return wmi_status;
    }

  private:
    wm_status wmi_status;
};

/* Throws wm::error unless `status` is WM_OK. With -fno-exceptions it prints the text and aborts.
 *
 * Waits:   no.
 * Capture: yes.
 * Threads: the one that made the call.
 * Errors:  as above. */
inline void wm::check(wm_status status) {
    if (status == WM_OK)
        return;
#ifdef __cpp_exceptions
    throw error(status, wm_last_error());
#else
    std::fprintf(stderr, "%s\n", wm_last_error());
    std::abort();
#endif
}

/* A heap, with no size or with one. */
class wm::heap : public wmi_owner<wm_heap, wm_heap_destroy> {
  public:
    WMI_INLINE heap() : heap(wm_heap_options WM_HEAP_OPTIONS_INIT) {}
    WMI_INLINE explicit heap(const wm_heap_options &options) {
        wm::check(wmi_create(wm_heap_create_auto, &options));
    }
    WMI_INLINE explicit heap(size_t bytes, const wm_heap_options &options = WM_HEAP_OPTIONS_INIT) {
        wm::check(wmi_create(wm_heap_create, bytes, &options));
    }

    wm_heap_ref ref() const {
        return wm_heap_get_ref(get());
    }
    WMI_INLINE void reset(cudaStream_t stream = 0) const {
        wm::check(wm_heap_reset(get(), stream));
    }
    WMI_INLINE void check(cudaStream_t stream = 0) const {
        wm::check(wm_heap_check(get(), stream));
    }
    WMI_INLINE wm_heap_stats stats(cudaStream_t stream = 0) const {
        wm_heap_stats found = WM_HEAP_STATS_INIT;
        wm::check(wm_heap_get_stats(get(), &found, stream));
        return found;
    }
};

/* Lists of T. */
template <class T>
class wm::lists : public wmi_owner<wm_lists, wm_lists_destroy> {
  public:
    lists(wm_heap *heap, size_t list_count) {
        static_assert(std::is_trivially_copyable_v<T>,
                      "a list's items are copied as bytes: use a trivially copyable type");
        wm::check(wmi_create(wm_lists_create, heap, list_count, sizeof(T), nullptr));
    }

    wm_lists_ref ref() const {
        return wm_lists_get_ref(get());
    }
    WMI_INLINE void reset(cudaStream_t stream = 0) const {
        wm::check(wm_lists_reset(get(), stream));
    }
    WMI_INLINE void check(cudaStream_t stream = 0) const {
        wm::check(wm_lists_check(get(), stream));
    }
    WMI_INLINE wm_lists_stats stats(cudaStream_t stream = 0) const {
        wm_lists_stats found = WM_LISTS_STATS_INIT;
        wm::check(wm_lists_get_stats(get(), &found, stream));
        return found;
    }
    template <class Offset>
    WMI_INLINE void to_csr(Offset *offsets, T *values, size_t capacity,
                           cudaStream_t stream = 0) const {
        to_csr(offsets, values, capacity, wm_csr_options WM_CSR_OPTIONS_INIT, stream);
    }
    template <class Offset>
    WMI_INLINE void to_csr(Offset *offsets, T *values, size_t capacity,
                           const wm_csr_options &options, cudaStream_t stream = 0) const {
        static_assert(std::is_integral_v<Offset> && sizeof(Offset) >= 4,
                      "offsets are integers of 32 or 64 bits");
        wm::check(
            wm_lists_to_csr(get(), offsets, sizeof(Offset), values, capacity, &options, stream));
    }
    /* to_csr with each list sorted, for items that are numbers. */
    template <class Offset>
    WMI_INLINE void to_sorted_csr(Offset *offsets, T *values, size_t capacity,
                                  cudaStream_t stream = 0) const {
        static_assert(std::is_arithmetic_v<T>,
                      "to sort other items, give to_csr options that name their key");
        wm_csr_options options = WM_CSR_OPTIONS_INIT;
        options.sort = std::is_floating_point_v<T> ? WM_SORT_FLOAT
                       : std::is_signed_v<T>       ? WM_SORT_SIGNED
                                                   : WM_SORT_UNSIGNED;
        to_csr(offsets, values, capacity, options, stream);
    }
};

/* An arena, with no size or with one. */
class wm::arena : public wmi_owner<wm_arena, wm_arena_destroy> {
  public:
    WMI_INLINE arena() : arena(wm_arena_options WM_ARENA_OPTIONS_INIT) {}
    explicit arena(const wm_arena_options &options) {
        wm::check(wmi_create(wm_arena_create_auto, &options));
    }
    explicit arena(size_t bytes, const wm_arena_options &options = WM_ARENA_OPTIONS_INIT) {
        wm::check(wmi_create(wm_arena_create, bytes, &options));
    }

    wm_arena_ref ref() const {
        return wm_arena_get_ref(get());
    }
    WMI_INLINE void reset(cudaStream_t stream = 0) const {
        wm::check(wm_arena_reset(get(), stream));
    }
    WMI_INLINE void check(cudaStream_t stream = 0) const {
        wm::check(wm_arena_check(get(), stream));
    }
    WMI_INLINE wm_arena_stats stats(cudaStream_t stream = 0) const {
        wm_arena_stats found = WM_ARENA_STATS_INIT;
        wm::check(wm_arena_get_stats(get(), &found, stream));
        return found;
    }
};

/* A pool of scratch for plans. */
class wm::pool : public wmi_owner<wm_pool, wm_pool_destroy> {
  public:
    explicit pool(size_t budget = 0, const wm_pool_options &options = WM_POOL_OPTIONS_INIT) {
        wm::check(wmi_create(wm_pool_create, budget, &options));
    }
};

/* A plan: `wm::plan plan(WM_KERNEL(blur), 256, {WM_PER_BLOCK(float, n)})`. `kernel` is whatever
 * wm_plan_create and wm_launch take. */
class wm::plan : public wmi_owner<wm_plan, wm_plan_destroy> {
  public:
    template <class Kernel>
    WMI_INLINE plan(Kernel kernel, dim3 block, const std::vector<wm_array> &arrays,
                    const wm_plan_options &options = WM_PLAN_OPTIONS_INIT) {
        wm_plan *made;
        wm::check(wm_plan_create(&made, kernel, block, arrays.data(), arrays.size(), &options));
        wmi_object.reset(made);
    }

    template <class Kernel, class... Arguments>
    WMI_INLINE void launch(Kernel kernel, dim3 grid, cudaStream_t stream,
                           const Arguments &...arguments) const {
        wm::check(wm_launch(get(), kernel, grid, stream, arguments...));
    }
    WMI_INLINE void check(cudaStream_t stream = 0) const {
        wm::check(wm_plan_check(get(), wmi_callers_stream(stream)));
    }
    wm_plan_info info(dim3 grid) const {
        wm_plan_info found = WM_PLAN_INFO_INIT;
        wm::check(wm_plan_get_info(get(), grid, &found));
        return found;
    }
    /* `array` may be of an enum class. */
    template <class Number>
    wm_placement placement(Number array) const {
        wm_placement found = WM_PLACEMENT_INIT;
        wm::check(wm_plan_get_placement(get(), static_cast<size_t>(array), &found));
        return found;
    }
};

/* Staging for args. */
class wm::staging : public wmi_owner<wm_staging, wm_staging_destroy> {
  public:
    explicit staging(size_t bytes) {
        wm::check(wmi_create(wm_staging_create, bytes));
    }
};

#endif
#endif
