#include "print_json.h"

#include "advice.h"

/* File names and symbols are bytes, and JSON is Unicode. */
static json_t *string_or_null(const char *string) {
    return string ? json_string(text_take(g_utf8_make_valid(string, -1))) : json_null();
}

static json_t *positive_or_null(uint64_t number) {
    return number ? json_integer((json_int_t)number) : json_null();
}

static json_t *strings(const char *const *items, unsigned count) {
    json_t *list = json_array();
    for (unsigned i = 0; i < count; i++)
        json_array_append_new(list, string_or_null(items[i]));
    return list;
}

static json_t *place_json(place at) {
    return at.file ? json_pack("{s:o, s:I}", "file", string_or_null(at.file), "line",
                               (json_int_t)at.line)
                   : json_null();
}

static json_t *extents_json(const GArray *extents, bool with_offsets) {
    json_t *list = extents ? json_array() : json_null();
    for (unsigned i = 0; extents && i < extents->len; i++) {
        const extent *variable = &g_array_index(extents, extent, i);
        json_array_append_new(list,
                              json_pack("{s:o, s:I, s:o*}", "name", string_or_null(variable->name),
                                        "bytes", (json_int_t)variable->bytes, "offset",
                                        with_offsets ? json_integer(variable->offset) : NULL));
    }
    return list;
}

static json_t *lines_or_null(const char *lines) {
    g_auto(GStrv) each = lines ? g_strsplit(lines, "\n", -1) : NULL;
    return each ? strings((const char **)each, g_strv_length(each)) : json_null();
}

/* clang-format off */
static json_t *argument_json(const argument *given) {
    return json_pack("{s:o, s:o, s:I, s:I, s:s, s:b, s:b, s:b, s:b}",
                     "name", string_or_null(given->name),
                     "type", string_or_null(given->type),
                     "bytes", (json_int_t)given->bytes,
                     "offset", (json_int_t)given->offset,
                     "place", text("c[0x0][0x%x]", given->offset),
                     "copied_to_local", given->copied_to_local,
                     "read_only_path", given->read_only_path,
                     "plain_loads", given->read_plainly,
                     "written", given->written);
}

static json_t *finding_json(const finding *found) {
    const char *guesses[3];
    unsigned count = 0;
    if (found->guessed_kind || found->conditional)
        guesses[count++] = "kind";
    if (found->guessed_bytes)
        guesses[count++] = "local_bytes";
    if (found->guessed_variable)
        guesses[count++] = "variable";
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:o}",
                     "kind", finding_key(found->kind),
                     "local_bytes", positive_or_null(found->bytes),
                     "variable", string_or_null(found->variable),
                     "function", string_or_null(found->function),
                     "guessed", strings(guesses, count),
                     "source", place_json(found->at),
                     "inlined_at", place_json(found->inlined_at),
                     "message", string_or_null(finding_message(found)),
                     "advice", finding_advice(found),
                     "sass", lines_or_null(found->sass));
}

static json_t *local_json(const kernel_report *kernel) {
    const uint64_t reserved = local_reservation(&kernel->module->device, kernel->local_bytes);
    const bool none = !kernel->unbounded && !kernel->local_bytes;
    const bool is_counted = kernel->explained || none;
    return json_pack("{s:b, s:o, s:o, s:o, s:o, s:o}",
                     "bounded", !kernel->unbounded,
                     "bytes", kernel->unbounded ? json_null() : json_integer(kernel->local_bytes),
                     "at_least_bytes", none ? json_integer(0) : positive_or_null(kernel->local_bytes),
                     "reserved_bytes", none ? json_integer(0) : positive_or_null(reserved),
                     "spill_store_bytes", is_counted ? json_integer(kernel->spill_store_bytes) : json_null(),
                     "spill_load_bytes", is_counted ? json_integer(kernel->spill_load_bytes) : json_null());
}

static json_t *step_json(const occupancy_step *next) {
    if (!next->blocks_per_sm)
        return json_null();
    return json_pack("{s:I, s:I, s:i, s:i, s:f}",
                     "fewer_registers", (json_int_t)next->fewer_registers,
                     "fewer_shared_bytes", (json_int_t)next->fewer_shared_bytes,
                     "block", (int)next->block,
                     "blocks_per_sm", (int)next->blocks_per_sm,
                     "percent", next->percent);
}

static json_t *occupancy_json(const occupancy *residency) {
    if (!residency->known)
        return json_null();
    return json_pack("{s:i, s:i, s:f, s:o, s:o}",
                     "block", (int)residency->block,
                     "blocks_per_sm", (int)residency->blocks_per_sm,
                     "percent", residency->percent,
                     "limited_by", strings(residency->limited_by,
                                           g_strv_length((char **)residency->limited_by)),
                     "next_step", step_json(&residency->next));
}

static json_t *kernel_json(const kernel_report *kernel, unsigned module) {
    json_t *arguments = json_array(), *findings = json_array();
    for (unsigned i = 0; i < kernel->arguments->len; i++)
        json_array_append_new(arguments,
                              argument_json(&g_array_index(kernel->arguments, argument, i)));
    for (unsigned i = 0; i < kernel->findings->len; i++)
        json_array_append_new(findings, finding_json(&g_array_index(kernel->findings, finding, i)));
    return json_pack("{s:o, s:o, s:i, s:o, s:b, s:o, s:o, s:I, s:I, s:{s:I, s:o, s:o}, s:o, s:o,"
                     " s:b, s:o}",
                     "name", string_or_null(kernel->name),
                     "symbol", string_or_null(kernel->symbol),
                     "module", (int)module,
                     "arch", string_or_null(kernel->module->target),
                     "explained", kernel->explained,
                     "source", place_json(kernel->at),
                     "arguments", arguments,
                     "argument_bytes", (json_int_t)kernel->argument_bytes,
                     "registers", (json_int_t)kernel->registers,
                     "shared",
                         "static_bytes", (json_int_t)kernel->shared_bytes,
                         "arrays", extents_json(kernel->shared_arrays, false),
                         "dynamic", kernel->dynamic_shared == ANSWER_UNKNOWN
                                        ? json_null()
                                        : json_boolean(kernel->dynamic_shared == ANSWER_YES),
                     "local", local_json(kernel),
                     "occupancy", occupancy_json(&kernel->residency),
                     "calls_malloc", count_findings(kernel, FINDING_MALLOC) > 0,
                     "findings", findings);
}

static json_t *module_json(const module_report *module) {
    return json_pack("{s:o, s:o, s:o, s:b, s:b, s:o}",
                     "name", string_or_null(module->name),
                     "arch", string_or_null(module->arch),
                     "built_from", string_or_null(module->built_from),
                     "debug", module->debug,
                     "relocatable", module->relocatable,
                     "constants", extents_json(module->constants, true));
}

static json_t *skipped_json(const GArray *skipped) {
    json_t *list = json_array();
    for (unsigned i = 0; i < skipped->len; i++) {
        const skipped_code *it = &g_array_index(skipped, skipped_code, i);
        json_array_append_new(list, json_pack("{s:o, s:o}",
                                              "name", string_or_null(it->name),
                                              "reason", string_or_null(it->reason)));
    }
    return list;
}

static json_t *changes_json(const GArray *changes) {
    json_t *list = json_array();
    for (unsigned i = 0; i < changes->len; i++) {
        const change *it = &g_array_index(changes, change, i);
        json_array_append_new(list, json_pack("{s:o, s:o, s:o}",
                                              "name", string_or_null(it->name),
                                              "arch", string_or_null(it->arch),
                                              "detail", string_or_null(it->detail)));
    }
    return list;
}

static json_t *comparison_json(const comparison *compared) {
    if (!compared->baseline)
        return json_null();
    return json_pack("{s:o, s:i, s:i, s:o, s:o, s:o, s:o}",
                     "file", string_or_null(compared->baseline),
                     "matched", (int)compared->matched,
                     "matched_by_name", (int)compared->matched_by_name,
                     "worse", changes_json(compared->changes[CHANGE_WORSE]),
                     "better", changes_json(compared->changes[CHANGE_BETTER]),
                     "new", changes_json(compared->changes[CHANGE_NEW]),
                     "gone", changes_json(compared->changes[CHANGE_GONE]));
}

void report_print_json(const report *all) {
    json_t *modules = json_array(), *kernels = json_array();
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < all->modules->len; i++) {
        json_array_append_new(modules, module_json(all->modules->pdata[i]));
        g_hash_table_insert(indices, all->modules->pdata[i], GUINT_TO_POINTER(i));
    }
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        const unsigned module = GPOINTER_TO_UINT(g_hash_table_lookup(indices, kernel->module));
        json_array_append_new(kernels, kernel_json(kernel, module));
    }
    g_autoptr(json_t) document = json_pack(
        "{s:s, s:i, s:o, s:o, s:s, s:o, s:{s:o, s:o, s:o}, s:i, s:o, s:o, s:o, s:o, s:o, s:o}",
        "format", REPORT_FORMAT,
        "version", REPORT_VERSION,
        "file", string_or_null(all->files->pdata[0]),
        "files", strings((const char **)all->files->pdata, all->files->len),
        "arch", all->arch,
        "architectures", strings((const char **)all->architectures->pdata, all->architectures->len),
        "device",
            "name", string_or_null(all->device.name),
            "sms", positive_or_null(all->device.sms),
            "threads_per_sm", positive_or_null(all->device.threads_per_sm),
        "argument_limit_bytes", ARGUMENT_LIMIT,
        "notes", strings((const char **)all->notes->pdata, all->notes->len),
        "regressions", strings((const char **)all->regressions->pdata, all->regressions->len),
        "skipped", skipped_json(all->skipped),
        "baseline", comparison_json(&all->compared),
        "modules", modules,
        "kernels", kernels);
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4));
    putchar('\n');
}
/* clang-format on */
