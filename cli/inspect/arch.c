#include "arch.h"

#include <stdlib.h>
#include <string.h>

bool is_arch(const char *name) {
    return g_regex_match_simple("^sm_[0-9]{2,3}[a-z]?\\z", name, G_REGEX_RAW, 0);
}

unsigned arch_number(const char *arch) {
    return strtoul(arch + strlen("sm_"), NULL, 10);
}

const char *arch_base(const char *arch) {
    return text("sm_%u", arch_number(arch));
}

static unsigned gpu_number(const char *arch) {
    return arch_number(arch) == 101 ? 110 : arch_number(arch);
}

bool same_gpu(const char *one, const char *other) {
    return gpu_number(one) == gpu_number(other);
}

bool cubin_runs_on(const char *code, const char *gpu) {
    if (g_str_has_suffix(code, "a"))
        return same_gpu(code, gpu);
    return gpu_number(code) / 10 == gpu_number(gpu) / 10 && gpu_number(code) <= gpu_number(gpu);
}

bool ptx_runs_on(const char *code, const char *gpu) {
    if (g_str_has_suffix(code, "a") || g_str_has_suffix(code, "f"))
        return cubin_runs_on(code, gpu);
    return gpu_number(code) <= gpu_number(gpu);
}

bool arch_list_has(const GPtrArray *list, const char *arch) {
    for (unsigned i = 0; i < list->len; i++)
        if (same_gpu(list->pdata[i], arch))
            return true;
    return false;
}

void arch_list_add(GPtrArray *list, const char *arch) {
    unsigned at = 0;
    while (at < list->len && arch_number(list->pdata[at]) < arch_number(arch))
        at++;
    if (!arch_list_has(list, arch))
        g_ptr_array_insert(list, (int)at, (char *)intern(arch));
}

const char *arch_list_text(const GPtrArray *list) {
    return joined(list, ", ");
}
