#include "ownership.h"

bool is_maths_helper(const char *symbol) {
    return g_str_has_prefix(symbol, "__internal_");
}

static const reached *reached_at(const kernel_context *kernel, int index) {
    return &g_array_index(kernel->reached, reached, index);
}

static bool shares_frame(const reached *within) {
    const routine *code = within->code;
    return within->caller >= 0 && code != code->head && !code->frame &&
           !is_maths_helper(code->symbol);
}

static bool passes_an_address(const ptx_entry *ptx) {
    for (unsigned i = 0; i < ptx->calls->len; i++)
        if (g_array_index(ptx->calls, ptx_call, i).slots)
            return true;
    return false;
}

/* Where the variables of the routine at `index` are known to reach; 0 if it lends none. */
static uint32_t variables_end(const kernel_context *kernel, int index) {
    const routine *code = reached_at(kernel, index)->code;
    const ptx_entry *ptx = ptx_function(kernel->known->ptx, code->symbol);
    if (ptx && (!passes_an_address(ptx) || code == code->head))
        return passes_an_address(ptx) ? ptx->bytes : 0;
    uint32_t end = 0;
    for (unsigned i = 0; i < code->accesses->len; i++) {
        const frame_access *use = &g_array_index(code->accesses, frame_access, i);
        if (use->kind != ACCESS_SPILL)
            end = MAX(end, use->offset + MAX(use->bytes, 1));
    }
    return end;
}

/* The outermost caller whose variables cover `offset`, or -1: callers' lie below callees'. */
static int covering_caller(const kernel_context *kernel, int index, uint32_t offset) {
    int owner = -1;
    while (shares_frame(reached_at(kernel, index))) { /* A caller's index is always lower. */
        index = reached_at(kernel, index)->caller;
        if (offset < variables_end(kernel, index))
            owner = index;
    }
    return owner;
}

/* Whether the routine has no variables of its own in memory. PTX says so. Failing that, a variable
 * of its own would be both stored and loaded, and would lie apart from its callers'. */
static bool has_no_variables(const kernel_context *kernel, int index) {
    const routine *code = reached_at(kernel, index)->code;
    const ptx_entry *ptx = ptx_function(kernel->known->ptx, code->symbol);
    if (ptx)
        return ptx->bytes == 0;
    bool stores = false, loads = false, borrows = false, has_cause = false;
    for (unsigned i = 0; i < code->accesses->len; i++) {
        const frame_access *use = &g_array_index(code->accesses, frame_access, i);
        if (use->kind == ACCESS_SPILL)
            continue;
        const bool is_borrowed = covering_caller(kernel, index, use->offset) >= 0;
        borrows |= is_borrowed;
        has_cause |= !is_borrowed && use->kind != ACCESS_FIXED;
        *(use->is_store ? &stores : &loads) = true;
    }
    return kernel->known->module->marks_spills && (!stores || !loads || (borrows && !has_cause));
}

/* The nearest caller that can have given the routine at `index` an address. */
static int lending_caller(const kernel_context *kernel, int index) {
    do
        index = reached_at(kernel, index)->caller;
    while (shares_frame(reached_at(kernel, index)) && has_no_variables(kernel, index));
    return index;
}

/* Moves `use` from the routine at `index` to `owner`, and blames the call that leads there. */
static void give_to(const kernel_context *kernel, GArray *accesses, int owner, int index,
                    frame_access use) {
    use.block = NO_BLOCK;
    if (use.kind == ACCESS_INDEXED || use.kind == ACCESS_FIXED)
        g_array_append_val(accesses, use);
    while (reached_at(kernel, index)->caller != owner)
        index = reached_at(kernel, index)->caller;
    use.kind = ACCESS_BY_CALLEE;
    use.callee = reached_at(kernel, index)->code->symbol;
    use.site = reached_at(kernel, index)->called_at;
    g_array_append_val(accesses, use);
}

GPtrArray *assign_accesses(const kernel_context *kernel) {
    GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (int index = 0; index < (int)kernel->reached->len; index++) {
        const reached *within = reached_at(kernel, index);
        GArray *own = g_array_new(FALSE, FALSE, sizeof(frame_access));
        g_ptr_array_add(lists, own);
        const int lender = shares_frame(within) && has_no_variables(kernel, index)
                               ? lending_caller(kernel, index)
                               : -1;
        for (unsigned i = 0; i < within->code->accesses->len; i++) {
            const frame_access use = g_array_index(within->code->accesses, frame_access, i);
            const int covering = covering_caller(kernel, index, use.offset);
            const int owner = covering >= 0 ? covering : lender;
            if (owner < 0 || use.kind == ACCESS_SPILL)
                g_array_append_val(own, use);
            else
                give_to(kernel, lists->pdata[owner], owner, index, use);
        }
    }
    return lists;
}
