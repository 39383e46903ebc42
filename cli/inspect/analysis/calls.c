#include "calls.h"

#include "../code/demangle.h"

#include <string.h>

typedef struct {
    const kernel_context *kernel;
    GHashTable *indices; /* routine -> its index in `reached` + 1 */
    GHashTable *depths;  /* finished routine -> the most stack that it and its callees take */
    GArray *path;        /* unsigned: indices in `reached`, from the kernel down */
} search;

static reached *reached_at(const search *walk, unsigned index) {
    return &g_array_index(walk->kernel->reached, reached, index);
}

/* The call at `at` leads back to `start`, which is on the path. */
static void report_cycle(const search *walk, unsigned start, const site *at, const char *sass) {
    if (reached_at(walk, start)->recursive)
        return;
    g_autoptr(GString) cycle = g_string_new(NULL);
    uint32_t bytes = 0;
    for (unsigned i = 0; i < walk->path->len; i++) {
        const unsigned index = g_array_index(walk->path, unsigned, i);
        if (index != start && cycle->len == 0)
            continue;
        reached *member = reached_at(walk, index);
        member->recursive = true;
        bytes += member->code->frame;
        g_string_append_printf(cycle, "%s -> ", short_name(member->code->symbol));
    }
    const reached *first = reached_at(walk, start);
    add_finding(walk->kernel, NULL, at ? at : first->called_at,
                (finding){.kind = FINDING_RECURSION,
                          .bytes = bytes,
                          .sass = sass,
                          .detail = text(": %s%s%s", cycle->str, short_name(first->code->symbol),
                                         bytes ? ", this much for each level" : "")});
}

static void report_call_out(const kernel_context *kernel, const reached *caller,
                            const call_site *call) {
    finding found = {.kind = FINDING_INDIRECT_CALL, .detail = ", so the stack is unknown"};
    /* In linked code, an undefined function is one that the driver supplies. */
    if (call->callee && (is_system_call(call->callee) || !kernel->known->module->relocatable)) {
        if (!is_malloc(call->callee))
            return;
        found = (finding){.kind = FINDING_MALLOC};
    } else if (call->callee) {
        found = (finding){.kind = FINDING_EXTERNAL_CALL,
                          .detail = text(": %s", short_name(call->callee))};
    }
    found.sass = call->sass;
    add_finding(kernel, caller, call->site, found);
}

static uint32_t visit(search *walk, const routine *code, const site *called_at, const char *sass) {
    const kernel_context *kernel = walk->kernel;
    void *known_depth;
    if (g_hash_table_lookup_extended(walk->depths, code, NULL, &known_depth))
        return GPOINTER_TO_UINT(known_depth);
    const unsigned on_path = GPOINTER_TO_UINT(g_hash_table_lookup(walk->indices, code));
    if (on_path) {
        report_cycle(walk, on_path - 1, called_at, sass);
        return 0;
    }
    const GArray *path = walk->path;
    const int caller = path->len ? (int)g_array_index(path, unsigned, path->len - 1) : -1;
    const reached here = {code, called_at, caller, false};
    const unsigned index = kernel->reached->len;
    g_array_append_val(kernel->reached, here);
    g_array_append_val(walk->path, index);
    g_hash_table_insert(walk->indices, (void *)code, GUINT_TO_POINTER(index + 1));

    uint32_t deepest = 0;
    for (unsigned i = 0; i < code->calls->len; i++) {
        const call_site *call = &g_array_index(code->calls, call_site, i);
        const routine *callee =
            call->callee ? g_hash_table_lookup(kernel->known->routines, call->callee) : NULL;
        if (!callee) {
            report_call_out(kernel, &here, call);
            continue;
        }
        const uint32_t depth = visit(walk, callee, call->site ? call->site : called_at, call->sass);
        deepest = MAX(deepest, depth);
    }
    if (code->allocates_on_stack)
        add_finding(kernel, &here, code->stack_allocation,
                    (finding){.kind = FINDING_ALLOCA, .sass = code->stack_allocation_sass});

    g_array_set_size(walk->path, walk->path->len - 1);
    g_hash_table_insert(walk->depths, (void *)code, GUINT_TO_POINTER(code->frame + deepest));
    return code->frame + deepest;
}

void follow_calls(const kernel_context *kernel) {
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(unsigned));
    search walk = {kernel, indices, depths, path};
    const uint32_t depth = visit(&walk, kernel->code, NULL, NULL);
    /* Private copies that nothing calls by name are the targets of the indirect calls. */
    for (unsigned i = 0; i < kernel->code->subroutines->len; i++)
        visit(&walk, kernel->code->subroutines->pdata[i], NULL, NULL);

    kernel_report *out = kernel->out;
    const uint32_t linked = kernel->described->stack;
    out->unbounded = linked == UNBOUNDED_STACK;
    for (finding_kind kind = FINDING_RECURSION; kind <= FINDING_ALLOCA; kind++)
        out->unbounded |= count_findings(out, kind) > 0;
    if (!out->unbounded && !kernel->known->module->relocatable)
        out->local_bytes = linked;
    else
        out->local_bytes = MAX(depth, linked == UNBOUNDED_STACK ? 0 : linked);
}
