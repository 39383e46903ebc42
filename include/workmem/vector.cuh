/* A growing array for one thread: its own stack, queue or buffer, on a heap. For output that other
 * threads or later kernels use, see lists.cuh. */
#ifndef WORKMEM_VECTOR_CUH
#define WORKMEM_VECTOR_CUH

#include "detail/heap/objects.cuh"
#include "heap.cuh"

#define WMI_AT wmi_site at = wmi_site()

/* Contiguous items of any movable type and alignment, freed at the end of the vector's scope. It is
 * move-only, starts with no allocation, and doubles as it grows, which moves the items. `heap` must
 * outlive it. Indices are not checked.
 *
 * A call that finds the heap out of memory returns false, changes nothing, and leaves a record for
 * wm_heap_check. */
template <class T>
class wm_vector {
  public:
    __device__ __forceinline__ explicit wm_vector(const wm_heap_ref &heap, WMI_AT)
        : wmi_heap(&heap), wmi_at(at) {}
    explicit wm_vector(const wm_heap_ref &&) = delete;
    __device__ __forceinline__ wm_vector(wm_vector &&other) noexcept
        : wmi_heap(other.wmi_heap), wmi_at(other.wmi_at) {
        wmi_take(other);
    }
    __device__ __forceinline__ wm_vector &operator=(wm_vector &&other) noexcept {
        if (this != &other) {
            wmi_free();
            wmi_take(other);
        }
        return *this;
    }
    __device__ __forceinline__ ~wm_vector() {
        wmi_free();
    }

    /* `item` may be one of the vector's own. One that is refused is not moved from. */
    __device__ __forceinline__ bool push_back(const T &item) {
        return wmi_push(item);
    }
    __device__ __forceinline__ bool push_back(T &&item) {
        return wmi_push(static_cast<T &&>(item));
    }
    /* Removes the last item and returns it. The vector must not be empty. */
    __device__ __forceinline__ T pop_back() {
        T last = static_cast<T &&>(back());
        wmi_items[--wmi_size].~T();
        return last;
    }
    /* Makes room for `count` items in all. */
    __device__ __forceinline__ bool reserve(size_t count) {
        if (count <= wmi_capacity)
            return true;
        if constexpr (wmi_moves_as_bytes)
            return wmi_adopt(wm_realloc(*wmi_heap, wmi_items, wmi_bytes_for<T>(count), wmi_at),
                             count);
        else
            return wmi_move_to((T *)wmi_allocate_for<T>(*wmi_heap, count, 0, wmi_at), count);
    }
    /* Keeps the memory. */
    __device__ __forceinline__ void clear() {
        wmi_destroy(wmi_items, wmi_size);
        wmi_size = 0;
    }
    /* Gives up the items, and leaves the vector empty. The caller destroys them, and then passes
     * the pointer to wm_free. It is NULL if nothing was ever allocated. */
    __device__ __forceinline__ T *release() {
        T *items = wmi_items;
        wmi_items = nullptr;
        wmi_size = wmi_capacity = 0;
        return items;
    }

    /* clang-format off */
    __host__ __device__ __forceinline__ size_t size() const { return wmi_size; }
    __device__ __forceinline__ size_t capacity() const { return wmi_capacity; }
    __device__ __forceinline__ bool empty() const { return wmi_size == 0; }
    __device__ __forceinline__ T &operator[](size_t index) { return wmi_items[index]; }
    __device__ __forceinline__ const T &operator[](size_t index) const { return wmi_items[index]; }
    __device__ __forceinline__ T &back() { return wmi_items[wmi_size - 1]; }
    __device__ __forceinline__ const T &back() const { return wmi_items[wmi_size - 1]; }
    __host__ __device__ __forceinline__ T *data() { return wmi_items; }
    __host__ __device__ __forceinline__ const T *data() const { return wmi_items; }
    __device__ __forceinline__ T *begin() { return wmi_items; }
    __device__ __forceinline__ const T *begin() const { return wmi_items; }
    __device__ __forceinline__ T *end() { return wmi_items + wmi_size; }
    __device__ __forceinline__ const T *end() const { return wmi_items + wmi_size; }
    /* clang-format on */

  private:
    static constexpr size_t wmi_first_capacity = sizeof(T) < 128 ? 128 / sizeof(T) : 1;
    static constexpr bool wmi_moves_as_bytes = __is_trivially_copyable(T) && alignof(T) <= 16;

    template <class Item>
    __device__ __forceinline__ bool wmi_push(Item &&item) {
        const size_t grown = wmi_size < wmi_first_capacity ? wmi_first_capacity : 2 * wmi_size;
        if constexpr (wmi_moves_as_bytes) {
            T kept(static_cast<Item &&>(item));
            if (__builtin_expect(wmi_size == wmi_capacity, false) && !reserve(grown))
                return false;
            ::new (wmi_place_at{end()}) T(static_cast<T &&>(kept));
        } else if (wmi_size < wmi_capacity) {
            ::new (wmi_place_at{end()}) T(static_cast<Item &&>(item));
        } else {
            T *room = (T *)wmi_allocate_for<T>(*wmi_heap, grown, 0, wmi_at);
            if (room)
                ::new (wmi_place_at{room + wmi_size}) T(static_cast<Item &&>(item));
            if (!wmi_move_to(room, grown))
                return false;
        }
        wmi_size++;
        return true;
    }

    /* These two return false, and do nothing, if `room` is NULL. */
    __device__ __forceinline__ bool wmi_adopt(void *room, size_t capacity) {
        if (room) {
            wmi_items = (T *)room;
            wmi_capacity = capacity;
        }
        return room != nullptr;
    }
    __device__ __forceinline__ bool wmi_move_to(T *room, size_t capacity) {
        if (!room)
            return false;
        for (size_t i = 0; i < wmi_size; i++)
            ::new (wmi_place_at{room + i}) T(static_cast<T &&>(wmi_items[i]));
        wmi_destroy(wmi_items, wmi_size);
        wm_free(*wmi_heap, wmi_items, wmi_at);
        return wmi_adopt(room, capacity);
    }

    __device__ __forceinline__ void wmi_take(wm_vector &other) {
        wmi_heap = other.wmi_heap;
        wmi_size = other.wmi_size;
        wmi_capacity = other.wmi_capacity;
        wmi_items = other.release();
    }

    __device__ __forceinline__ void wmi_free() {
        clear();
        wm_free(*wmi_heap, release(), wmi_at);
    }

    const wm_heap_ref *wmi_heap;
    wmi_site wmi_at;
    T *wmi_items = nullptr;
    size_t wmi_size = 0, wmi_capacity = 0;
};

#undef WMI_AT

#endif
