/* Lists, for kernels. A list is numbered from 0, and holds up to 2,139,095,040 items of a trivially
 * copyable type, aligned to at most 16 bytes.
 *
 * At one time a list has either pushes from any number of threads, or one writer, or one clear, or
 * readers. The end of a kernel, or a barrier, separates these. Different lists are independent.
 *
 * Waits:   as wm_malloc does, when a list grows.
 * Threads: any, under any divergence.
 * Errors:  with a list number out of range, or an item type whose size is not the lists', a call
 *          sees an empty list that refuses items. wm_lists_check reports that, and
 *          every refusal. */
#ifndef WORKMEM_LISTS_CUH
#define WORKMEM_LISTS_CUH

#include "detail/common/iterator.cuh"
#include "detail/lists/owner.cuh"
#include "detail/lists/push.cuh"
#include "detail/lists/reader.cuh"
#include "lists.h"

/* The caller's source line, for a fault record. */
#define WMI_AT wmi_site at = wmi_site()

/* Appends `item`. Pushes from different threads land in any order. Returns false if the heap is out
 * of memory: the list then keeps all that it accepted, and grows again once there is room.
 *
 * Waits:   for the push that is adding the list's next segment, if it needs that. */
template <class T>
WMI_DEVICE bool wm_lists_push(const wm_lists_ref &lists, size_t list, const T &item, WMI_AT) {
    if (!wmi_list_is_usable(lists, list, wmi_item<T>::bytes, at) ||
        wmi_list_has_writer(lists, (wmi_u32)list, at))
        return false;
    T *place = wmi_take_place<T>(lists, (wmi_u32)list, at);
    if (place)
        *place = item;
    return place != nullptr;
}

/* The number of items in a list.
 *
 * Waits:   no. */
WMI_DEVICE size_t wm_lists_size(const wm_lists_ref &lists, size_t list, WMI_AT) {
    return wmi_list_is_usable(lists, list, 0, at) ? lists.wmi_sizes[list] : 0;
}

/* Empties one list, and gives its memory back to the heap.
 *
 * Waits:   as wm_free does.
 * Threads: one for each list. */
WMI_DEVICE void wm_lists_clear(const wm_lists_ref &lists, size_t list, WMI_AT) {
    if (wmi_list_is_usable(lists, list, 0, at) && !wmi_list_has_writer(lists, (wmi_u32)list, at))
        wmi_clear_list(lists, (wmi_u32)list, at);
}

/* The items that a list has now, to read or change, by index or with random-access iterators:
 * `for (int j : wm_lists_view<int>(near, i))`. They are not contiguous. The view is valid until the
 * list is emptied or its wm_lists_writer ends, and each thread needs its own copy. In checked mode,
 * an index out of range is reported and ends the thread. */
template <class T>
class wm_lists_view {
  public:
    typedef wmi_iterator<T, wmi_list_items<T>> iterator;

    __device__ __forceinline__ wm_lists_view(const wm_lists_ref &lists, size_t list, WMI_AT)
        : wmi_items(wmi_read_list<T>(lists, list, at)) {}
    /* A view converts to one of const items. */
    template <class Mutable, class = wmi_adds_const<Mutable, T>>
    __device__ __forceinline__ wm_lists_view(const wm_lists_view<Mutable> &other)
        : wmi_items(other.wmi_items.as_const()) {}

    __device__ __forceinline__ size_t size() const {
        return wmi_items.size;
    }
    __device__ __forceinline__ T &operator[](size_t index) const {
        return wmi_items[index];
    }
    __device__ __forceinline__ iterator begin() const {
        return {wmi_items, 0};
    }
    __device__ __forceinline__ iterator end() const {
        return {wmi_items, wmi_items.size};
    }

  private:
    template <class>
    friend class wm_lists_view;
    wmi_list_items<T> wmi_items;
};

/* Appends to a list that one thread owns: faster than wm_lists_push, and in the order of its calls.
 * The list has the items after flush(), or at the end of the writer's scope. `lists` must outlive
 * the writer. Checked mode reports a second writer, a push or a clear meanwhile. */
template <class T>
class wm_lists_writer {
  public:
    __device__ __forceinline__ wm_lists_writer(const wm_lists_ref &lists, size_t list, WMI_AT)
        : wmi_lists(lists), wmi_cursor(lists, list, at), wmi_at(at) {}
    wm_lists_writer(const wm_lists_ref &&, size_t) = delete;
    wm_lists_writer(const wm_lists_writer &) = delete;
    wm_lists_writer &operator=(const wm_lists_writer &) = delete;
    __device__ __forceinline__ ~wm_lists_writer() {
        wmi_cursor.finish(wmi_lists, wmi_at);
    }

    /* False if the heap is out of memory. The items before stay. */
    __device__ __forceinline__ bool push(const T &item, WMI_AT) {
        return wmi_cursor.push(wmi_lists, item, at);
    }
    /* Of the whole list, with the items that are not flushed yet. */
    __device__ __forceinline__ size_t size() const {
        return wmi_cursor.size;
    }
    __device__ __forceinline__ void flush() {
        wmi_cursor.flush(wmi_lists);
    }

  private:
    const wm_lists_ref &wmi_lists;
    wmi_thread_cursor<T> wmi_cursor;
    wmi_site wmi_at;
};

/* Appends to a list that one warp owns, in the order of its calls and then of lanes. Every lane
 * that has not exited makes every call, the constructor and destructor too, for the same list.
 *
 * Items gather in `staging`, an array in shared memory that is the warp's alone. They move to the
 * list when fewer than 32 places are left, at flush(), and at the end of the writer's scope. Any
 * length from 32 is right, and one that holds most lists whole is fastest. The other rules are
 * those of wm_lists_writer. */
template <class T>
class wm_lists_warp_writer {
  public:
    template <size_t Length>
    __device__ __forceinline__ wm_lists_warp_writer(const wm_lists_ref &lists, size_t list,
                                                    T (&staging)[Length], WMI_AT)
        : wmi_lists(lists), wmi_cursor(lists, list, staging, Length, at), wmi_at(at) {
        static_assert(Length >= 32, "the staging array needs a place for each of 32 lanes");
    }
    template <size_t Length>
    wm_lists_warp_writer(const wm_lists_ref &&, size_t, T (&)[Length]) = delete;
    wm_lists_warp_writer(const wm_lists_warp_writer &) = delete;
    wm_lists_warp_writer &operator=(const wm_lists_warp_writer &) = delete;
    __device__ __forceinline__ ~wm_lists_warp_writer() {
        flush();
        if (WMI_LISTS_CHECKED) {
            if (wmi_cursor.leads())
                wmi_disown_list(wmi_lists, wmi_cursor.list);
            __syncwarp(); /* before any lane uses the list again */
        }
    }

    /* Appends the `item` of each lane whose `wanted` is true. */
    __device__ __forceinline__ void push_if(bool wanted, const T &item) {
        wmi_cursor.push_if(wmi_lists, wanted, item, wmi_at);
    }
    /* Of the whole list, with the items that are not flushed yet. */
    __device__ __forceinline__ size_t size() const {
        return wmi_cursor.size + wmi_cursor.staged;
    }
    /* Whether the list has accepted every item so far. If the heap is out of memory, it keeps those
     * that it has room for. */
    __device__ __forceinline__ bool flush() {
        if (wmi_cursor.staged > 0)
            wmi_cursor.flush(wmi_lists, wmi_at);
        return wmi_cursor.complete;
    }

  private:
    const wm_lists_ref &wmi_lists;
    wmi_warp_cursor<T> wmi_cursor;
    wmi_site wmi_at;
};

#undef WMI_AT

#endif
