#include "advice.h"

static const struct {
    const char *key, *title, *advice;
} kinds[FINDING_KINDS] = {
    [FINDING_INDEXED] = {"indexed", "indexed at run time",
                         "make the index a compile-time constant (unroll the loop), or use a "
                         "workspace array"},
    [FINDING_ESCAPES] = {"escapes", "address escapes",
                         "inline the callee (__forceinline__) or pass values, or use a workspace "
                         "array"},
    [FINDING_ARGUMENT_COPIED] = {"argument_copied", "by-value argument copied",
                                 "declare it const __grid_constant__, and copy only the members "
                                 "that the kernel changes"},
    [FINDING_SPILL] = {"spill", "register spill",
                       "allow more registers (__launch_bounds__, -maxrregcount) or keep fewer "
                       "values live; an array can move to a workspace array"},
    [FINDING_MATHS] = {"maths_slow_path", "maths slow path of sin, cos or tan",
                       "only huge angles use it; sinpi, cospi and sincospi need none, nor does "
                       "__sinf"},
    [FINDING_PRINTF] = {"printf", "printf arguments", "leave printf out of release builds"},
    [FINDING_OTHER_LOCAL] = {"other_local", "kept in memory",
                             "look for a volatile variable, or a large value passed to a function "
                             "that is not inlined"},
    [FINDING_RECURSION] = {"recursion", "recursion",
                           "loop over an explicit stack in a workspace array, or set "
                           "cudaLimitStackSize for the deepest call"},
    [FINDING_INDIRECT_CALL] = {"indirect_call", "indirect call",
                               "make the callee a compile-time constant (a template or a switch), "
                               "or set cudaLimitStackSize for the deepest target"},
    [FINDING_EXTERNAL_CALL] = {"external_call", "call to a function defined elsewhere",
                               "inspect the linked program, which holds the callee"},
    [FINDING_ALLOCA] = {"alloca", "stack allocated at run time (alloca)",
                        "use a workspace array, which the host sizes for each launch"},
    [FINDING_CANNOT_LAUNCH] = {"cannot_launch", "cannot launch",
                               "use smaller blocks, or give __launch_bounds__ this block size; "
                               "shared memory can move to a workspace array"},
    [FINDING_MALLOC] = {"builtin_malloc", "calls the built-in malloc",
                        "use the drop-in heap: nvcc -include workmem/dropin.cuh ... -lworkmem"},
    [FINDING_SELECT_CHAIN] = {"select_chain", "indexed at run time",
                              "make the index a compile-time constant, load only the element that "
                              "is needed, or use a shared or workspace array"},
    [FINDING_DIVERGENT_CONSTANT] = {"divergent_constant",
                                    "constant memory read at an index that depends on the thread, "
                                    "which serialises",
                                    "copy it to shared memory first, or pass the table through a "
                                    "const __restrict__ pointer"},
    [FINDING_PLAIN_LOADS] = {"plain_loads",
                             "only read, but not through the read-only path, so loads wait behind "
                             "the kernel's stores",
                             "declare it const __restrict__, if nothing writes that memory during "
                             "the kernel"}};

const char *finding_key(finding_kind kind) {
    return kinds[kind].key;
}

const char *finding_advice(const finding *found) {
    return found->advice ? found->advice : kinds[found->kind].advice;
}

const char *finding_message(const finding *found) {
    GString *message = g_string_new(NULL);
    if (found->variable)
        g_string_printf(message, "%s%s: ", found->variable,
                        found->guessed_variable ? " (a guess)" : "");
    g_string_append(message, kinds[found->kind].title);
    if (found->guessed_kind)
        g_string_append(message, " (a guess)");
    if (found->detail)
        g_string_append(message, found->detail);
    if (found->function)
        g_string_append_printf(message, ", in %s", found->function);
    if (found->shares_with)
        g_string_append_printf(message, "; it shares its stack slot with %s", found->shares_with);
    return text_take(g_string_free(message, FALSE));
}
