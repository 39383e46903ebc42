/* Device code that is included inside `namespace explored` finds these in place of the simulator's
 * built-ins, and so runs under sim_explore. One that is missing here stops the test, and
 * says so. */
#ifndef WORKMEM_SUPPORT_EXPLORED_H
#define WORKMEM_SUPPORT_EXPLORED_H

#include <sim_explorer.h>
#include <workmem/detail/common/base.h>

namespace explored {

static bool shares_one_sm, has_slept;
static bool swaps_compare = true; /* false plants a fault: compare-and-swap always swaps */

/* Where an access really goes. A test can give each thread its own copy of words that only guide
 * heuristics, since their orders multiply the states and decide nothing. */
static void *(*redirect)(const void *word);

template <typename T>
static T *redirected(T *word) {
    return redirect ? (T *)redirect(word) : word;
}

/* What an atomic returns. One that is dropped does not tell states apart. */
template <typename T>
struct answer {
    T value;

    operator T() const {
        sim_use_answer(value);
        return value;
    }
};

template <typename T, typename Change>
static answer<T> update(T *word, Change change) {
    word = redirected(word);
    sim_before_access(word, sizeof *word, true);
    const T old = *word;
    *word = change(old);
    sim_after_access();
    return {old};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a whole expression */
#define EXPLORED_ATOMIC(name, updated)                                                             \
    template <typename T>                                                                          \
    static answer<T> name(T *word, wmi_exactly<T> value) {                                         \
        return update(word, [value]([[maybe_unused]] T old) { return updated; });                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
EXPLORED_ATOMIC(atomicAdd, old + value)
EXPLORED_ATOMIC(atomicSub, old - value)
EXPLORED_ATOMIC(atomicAnd, (old & value))
EXPLORED_ATOMIC(atomicOr, old | value)
EXPLORED_ATOMIC(atomicXor, old ^ value)
EXPLORED_ATOMIC(atomicMin, min(old, value))
EXPLORED_ATOMIC(atomicMax, max(old, value))
EXPLORED_ATOMIC(atomicExch, value)
#undef EXPLORED_ATOMIC

template <typename T>
static answer<T> atomicCAS(T *word, wmi_exactly<T> expected, wmi_exactly<T> value) {
    const answer<T> old =
        update(word, [=](T now) { return now == expected || !swaps_compare ? value : now; });
    return {swaps_compare ? old.value : expected};
}

template <typename T>
static T sim_load(const T *word) {
    word = redirected(word);
    sim_before_access(word, sizeof *word, false);
    sim_after_access();
    return answer<T>{*word};
}

template <typename T>
static void sim_store(T *word, T value) {
    atomicExch(word, value);
}

/* A warp has one lane, memory is sequentially consistent, and luck is always the same. */
/* clang-format off */
static inline unsigned sim_lane() { return 0; }
static inline unsigned sim_active_mask() { return 1; }
static inline unsigned sim_sm_number() { return shares_one_sm ? 0 : 4 * sim_model_thread(); }
static inline unsigned sim_warp_number() { return 0; }
static inline unsigned sim_random() { return 0; }
static inline void sim_step() {}
static inline void __threadfence_system() {}
static inline void __nanosleep(unsigned) { has_slept = true; sim_model_sleep(); }
static inline void __syncwarp(unsigned) {}
static inline bool __isGlobal(const void *) { return true; }
static inline unsigned __ballot_sync(unsigned, bool vote) { return vote; }
static inline bool __any_sync(unsigned, bool vote) { return vote; }
static inline bool __all_sync(unsigned, bool vote) { return vote; }
template <typename T> static unsigned __match_any_sync(unsigned, T) { return 1; }
template <typename T> static T __shfl_sync(unsigned, T value, int) { return value; }
template <typename T> static T __reduce_or_sync(unsigned, T value) { return value; }
/* clang-format on */

} // namespace explored

#endif
