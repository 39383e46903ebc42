#include "context.h"

#include "../code/demangle.h"

static bool is_system_header(const char *file) {
    return g_str_has_prefix(file, "/usr/include/") ||
           g_pattern_match_simple("*/targets/*-linux/include/*", file) ||
           g_pattern_match_simple("/usr/local/cuda*/include/*", file);
}

void add_finding(const kernel_context *kernel, const reached *within, const site *at,
                 finding found) {
    const bool is_ours =
        within && within->code->entry && !is_system_header(within->code->entry->file);
    if (within && (!at || (!is_ours && within->called_at)))
        at = within->called_at ? within->called_at : within->code->entry;
    while (at && at->inlined_at && is_system_header(at->file))
        at = at->inlined_at;
    if (at)
        found.at = (place){at->file, at->line};
    for (const site *caller = at ? at->inlined_at : NULL; caller; caller = caller->inlined_at)
        found.inlined_at = (place){caller->file, caller->line};
    if (within && within->code != kernel->code && found.kind != FINDING_MATHS)
        found.function = short_name(within->code->symbol);

    /* Unrolling repeats a call or a read, whereas each piece of a frame is there once. */
    GArray *findings = kernel->out->findings;
    for (unsigned i = 0; !found.bytes && i < findings->len; i++) {
        const finding *earlier = &g_array_index(findings, finding, i);
        if (earlier->kind == found.kind && earlier->at.file == found.at.file &&
            earlier->at.line == found.at.line && earlier->variable == found.variable &&
            g_strcmp0(earlier->detail, found.detail) == 0)
            return;
    }
    g_array_append_val(findings, found);
}

const char *argument_name(const kernel_report *kernel, unsigned index) {
    const char *name = g_array_index(kernel->arguments, argument, index).name;
    return name ? name : text("argument %u", index + 1);
}
