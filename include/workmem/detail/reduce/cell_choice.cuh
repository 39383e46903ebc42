/* Which cell a reduction uses. The host's twin is cell_kind, in src/workspace/reduction.c. */
#ifndef WORKMEM_DETAIL_REDUCE_CELL_CHOICE_CUH
#define WORKMEM_DETAIL_REDUCE_CELL_CHOICE_CUH

#include "indexed_cell.cuh"

/* Whether the operation works on T's components one by one. */
template <class T, class Op>
constexpr bool wmi_by_component =
    !(wmi_code<Op> & WMI_ON_WHOLE_ELEMENTS) &&
    (wmi_is_wide<T> || wmi_reduced_kind<T> != 0 || wmi_is_cuda_vector<T>);

/* Whether its result depends on the order, unless the cells are exact. */
template <class T, class Op>
constexpr bool wmi_rounds =
    wmi_by_component<T, Op> &&wmi_code<Op> == WM_SUM &&wmi_kind<wmi_component<T>> == 'f';

/* A complex number or a vector may be listed as a struct: from C, or as it has a + of its own. The
 * plan's locked cells then have room for atomic ones, but not for exact ones. */
template <class T, class Op>
constexpr bool wmi_may_be_opaque =
    wmi_by_component<T, Op> && !wmi_is_wide<T> && !wmi_number_like<T>;

template <class T, class Op>
WMI_DEVICE bool wmi_is_locked([[maybe_unused]] wmi_u32 how) {
    if constexpr (wmi_may_be_opaque<T, Op>) {
        if constexpr (wmi_reduced_kind<T> == 0)
            if (!wmi_plus_is_by_component<T>())
                return true;
        return wmi_rounds<T, Op> && (how & WMI_OPAQUE) && (how & WM_REPEATABLE);
    } else {
        return !wmi_by_component<T, Op> && !(wmi_code<Op> & WMI_BY_INDEX);
    }
}

/* If so, values must be folded singly unless they were grouped in a fixed order. */
template <class T, class Op>
WMI_DEVICE bool wmi_is_exact(wmi_u32 how) {
    return wmi_rounds<T, Op> && (how & WM_REPEATABLE) && !wmi_is_locked<T, Op>(how);
}

/* The kind to expect of the plan's listing, whose own is `listed`. They differ if that listing has
 * not set aside the memory that the kernel's cells and window need. */
template <class T, class Op>
WMI_DEVICE int wmi_expected_kind(int listed, wmi_u32 how) {
    typedef wmi_element<T> element;
    if (listed == 0 && wmi_kind<element> == 0) {
        const bool fits = sizeof(T) <= wmi_locked_cell_bytes(sizeof(element)) &&
                          !(how & (WM_STREAMED | WM_REPEATABLE));
        return !wmi_is_wide<T> || fits ? 0 : wmi_reduced_kind<element>;
    }
    if (wmi_may_be_opaque<T, Op>)
        return wmi_is_locked<T, Op>(0) ? 0 : wmi_kind_of_components<T>;
    return wmi_reduced_kind<element>;
}

/* The cells that a reduction of T by Op can have. One that it cannot have repeats another. */
template <class T, class Op, bool ByComponent = wmi_by_component<T, Op>,
          bool ByIndex = (wmi_code<Op> & WMI_BY_INDEX) != 0>
struct wmi_cells {
    typedef wmi_locked_cell<T, Op> usual, exact, locked;
};

template <class T, class Op>
struct wmi_cells<T, Op, false, true> {
    typedef wmi_indexed_cell<T, Op> usual, exact, locked;
};

template <bool First, class A, class B>
struct wmi_either {
    typedef A type;
};
template <class A, class B>
struct wmi_either<false, A, B> {
    typedef B type;
};

template <class T, class Op>
struct wmi_cells<T, Op, true, false> {
    typedef wmi_atomic_cell<T, Op> usual;
    typedef typename wmi_either<wmi_rounds<T, Op>, wmi_exact_cell<T, Op>, usual>::type exact;
    typedef
        typename wmi_either<wmi_may_be_opaque<T, Op>, wmi_locked_cell<T, Op>, usual>::type locked;
};

/* A cell as `count` cells of `type`. A vector's sum is merged a component to a lane, so that a
 * warp's atomics are contiguous, and touch each sector once. */
template <class Cell>
struct wmi_merged_as {
    typedef Cell type;
    static constexpr int count = 1;
};
template <class T>
struct wmi_merged_as<wmi_atomic_cell<T, wm_sum>> {
    typedef wmi_atomic_cell<wmi_component<T>, wm_sum> type;
    static constexpr int count = wmi_components<T>::count;
};

/* Each calls function<Cell>(...) with the cell that `how` asks for; the first is for callers that
 * have ruled out exact cells. NVRTC takes no generic lambda. */
#define WMI_WITH_INEXACT_CELL(T, Op, how, function, ...)                                           \
    (wmi_is_locked<T, Op>(how) ? function<typename wmi_cells<T, Op>::locked>(__VA_ARGS__)          \
                               : function<typename wmi_cells<T, Op>::usual>(__VA_ARGS__))
#define WMI_WITH_CELL(T, Op, how, function, ...)                                                   \
    (wmi_is_exact<T, Op>(how) ? function<typename wmi_cells<T, Op>::exact>(__VA_ARGS__)            \
                              : WMI_WITH_INEXACT_CELL(T, Op, how, function, __VA_ARGS__))

#endif
