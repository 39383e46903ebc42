#include "baseline.h"

#include "arch.h"

static const char *string_in(const json_t *object, const char *key) {
    return intern(json_string_value(json_object_get(object, key)));
}

/* Says what is wrong with the member `key`, or returns NULL. */
static const char *read_count(const json_t *number, const char *key, uint64_t *out) {
    *out = json_integer_value(number);
    return json_is_integer(number) && json_integer_value(number) >= 0
               ? NULL
               : text("\"%s\" must be a whole number, 0 or more", key);
}

/* Says what is wrong with `kernel`, or returns NULL. */
static const char *read_kernel(const json_t *document, json_t *kernel, baseline_kernel *out) {
    int bounded, calls_malloc;
    json_t *registers, *shared, *at_least;
    json_error_t damage;
    if (json_unpack_ex(kernel, &damage, 0, "{s:s, s:o, s:{s:o}, s:{s:b, s:o}, s:b}", "name",
                       &out->name, "registers", &registers, "shared", "static_bytes", &shared,
                       "local", "bounded", &bounded, "at_least_bytes", &at_least, "calls_malloc",
                       &calls_malloc) != 0)
        return printable(damage.text);
    const json_t *index = json_object_get(kernel, "module");
    const json_t *module =
        json_array_get(json_object_get(document, "modules"), json_integer_value(index));
    out->name = intern(out->name);
    out->symbol = string_in(kernel, "symbol") ? string_in(kernel, "symbol") : out->name;
    out->arch = string_in(json_object_get(kernel, "arch") ? kernel : document, "arch");
    out->module = json_is_integer(index) ? string_in(module, "name") : NULL;
    out->had = (figures){.unbounded = !bounded, .calls_malloc = calls_malloc};
    if (!out->arch || !is_arch(out->arch))
        return "\"arch\" must be a name such as sm_90";
    const char *fault = read_count(registers, "registers", &out->had.registers);
    if (!fault)
        fault = read_count(shared, "static_bytes", &out->had.shared_bytes);
    if (!fault && (bounded || !json_is_null(at_least)))
        fault = read_count(at_least, "at_least_bytes", &out->had.local_bytes);
    return fault;
}

static bool read_report(baseline *old, const json_t *document, GError **error) {
    const char *path = printable(old->path), *arch = string_in(document, "arch");
    const json_t *kernels = json_object_get(document, "kernels");
    if (!arch || !is_arch(arch) || !json_is_array(kernels))
        return refuse(error, "%s: a baseline needs \"arch\" and \"kernels\"", path);
    arch_list_add(old->architectures, arch);
    const json_t *others = json_object_get(document, "architectures");
    for (size_t i = 0; i < json_array_size(others); i++) {
        if (!(arch = json_string_value(json_array_get(others, i))) || !is_arch(arch))
            return refuse(error, "%s: \"architectures\" must be names such as sm_90", path);
        arch_list_add(old->architectures, arch);
    }
    g_array_set_size(old->kernels, json_array_size(kernels));
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const char *fault = read_kernel(document, json_array_get(kernels, i),
                                        &g_array_index(old->kernels, baseline_kernel, i));
        if (fault)
            return refuse(error, "%s: kernel %zu: %s", path, i + 1, fault);
    }
    return true;
}

baseline *baseline_load(const char *path, GError **error) {
    g_autoptr(json_t) document = load_document(path, REPORT_FORMAT, REPORT_VERSION, error);
    if (!document)
        return NULL;
    baseline *old = g_new(baseline, 1);
    *old = (baseline){intern(path), g_ptr_array_new(),
                      g_array_new(FALSE, TRUE, sizeof(baseline_kernel))};
    if (read_report(old, document, error))
        return old;
    baseline_free(old);
    return NULL;
}

void baseline_free(baseline *old) {
    g_ptr_array_unref(old->architectures);
    g_array_unref(old->kernels);
    g_free(old);
}
