#include "demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SYMBOL = 8192 };

static const char *demangle(const char *symbol, int options) {
    /* With -rdc, nvcc makes a static name unique as "__nv_static_LENGTH_UNIQUE_NAME". */
    if (g_str_has_prefix(symbol, "__nv_static_")) {
        char *unique;
        const size_t length = strtoul(symbol + strlen("__nv_static_"), &unique, 10);
        if (strlen(unique) > 2 && length < strlen(unique) - 2)
            symbol = unique + length + 2;
    }
    /* The demangler's own guard of its stack gives up at 1,024 characters, which CUTLASS passes. */
    if (strlen(symbol) <= LONGEST_SYMBOL)
        options |= DMGL_NO_RECURSE_LIMIT;
    char *name = cplus_demangle_v3(symbol, options);
    const char *interned = intern(name ? name : symbol);
    free(name);
    return interned;
}

const char *full_name(const char *symbol) {
    return demangle(symbol, DMGL_PARAMS);
}

const char *short_name(const char *symbol) {
    return demangle(symbol, DMGL_NO_OPTS);
}

const char *without_parameters(const char *name) {
    if (g_str_has_prefix(name, "void "))
        name += strlen("void ");
    const char *end = name + strlen(name);
    for (int depth = 0; end > name && (depth > 0 || (!*end && end[-1] == ')'));) {
        end--;
        depth += (*end == ')') - (*end == '(');
    }
    return text_take(g_strndup(name, end - name));
}

const char *without_template_arguments(const char *name) {
    GString *kept = g_string_new(NULL);
    for (int depth = 0; *name; name++) {
        depth += *name == '<';
        if (depth <= 0)
            g_string_append_c(kept, *name);
        depth -= *name == '>';
    }
    return text_take(g_string_free(kept, FALSE));
}

const char *variable_name(const char *symbol) {
    const char *name = short_name(symbol);
    const char *scope = g_strrstr(name, "::");
    return scope ? intern(scope + strlen("::")) : name;
}

GPtrArray *parameter_types(const char *symbol) {
    GPtrArray *types = g_ptr_array_new();
    const char *name = full_name(symbol);
    if (!g_str_has_suffix(name, ")"))
        return types;
    const char *end = name + strlen(name) - 1;
    int depth = 0;
    for (const char *at = end; at > name && depth >= 0;) {
        at--;
        depth += (strchr(")>]}", *at) != NULL) - (strchr("(<[{", *at) != NULL);
        if ((depth < 0 || (depth == 0 && *at == ',')) && end > at + 1) {
            g_ptr_array_insert(types, 0,
                               (char *)text_take(g_strchug(g_strndup(at + 1, end - at - 1))));
            end = at;
        }
    }
    return types;
}
