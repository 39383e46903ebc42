#include "selection.h"

#include <string.h>

static const image *image_at(const fatbin *code, unsigned index) {
    return &g_array_index(code->images, image, index);
}

void list_architectures(const binary *input, GPtrArray *compiled, GPtrArray *portable) {
    for (unsigned i = 0; i < input->fatbins->len; i++) {
        const fatbin *code = &g_array_index(input->fatbins, fatbin, i);
        for (unsigned k = 0; k < code->images->len; k++)
            arch_list_add(image_at(code, k)->kind == IMAGE_CUBIN ? compiled : portable,
                          arch_base(image_at(code, k)->arch));
    }
}

/* An earlier kind, then a newer architecture, then sm_90a before sm_90. */
static bool is_better(const image *one, const image *other) {
    if (!other || one->kind != other->kind)
        return !other || one->kind < other->kind;
    if (arch_number(one->arch) != arch_number(other->arch))
        return arch_number(one->arch) > arch_number(other->arch);
    return strlen(one->arch) > strlen(other->arch);
}

const image *newest_image(const fatbin *code) {
    const image *best = NULL;
    for (unsigned i = 0; i < code->images->len; i++)
        if (is_better(image_at(code, i), best))
            best = image_at(code, i);
    return best;
}

void select_images(const fatbin *code, const char *target, GPtrArray *images) {
    const image *best = NULL;
    bool has_suffixed_cubin = false; /* "sm_90" means sm_90a as well, but "sm_90a" only itself */
    for (unsigned i = 0; i < code->images->len; i++) {
        const image *next = image_at(code, i);
        const bool is_cubin = next->kind == IMAGE_CUBIN;
        if ((is_cubin ? cubin_runs_on : ptx_runs_on)(next->arch, target) && is_better(next, best))
            best = next;
        has_suffixed_cubin |=
            is_cubin && strcmp(next->arch, target) == 0 && next->arch != arch_base(target);
    }
    if (best && !(best->kind == IMAGE_CUBIN && same_gpu(best->arch, target))) {
        g_ptr_array_add(images, (void *)best);
        return;
    }
    for (unsigned i = 0; i < code->images->len; i++) {
        const image *next = image_at(code, i);
        if (next->kind == IMAGE_CUBIN && same_gpu(next->arch, target) &&
            (!has_suffixed_cubin || strcmp(next->arch, target) == 0))
            g_ptr_array_add(images, (void *)next);
    }
}

const image *ptx_of(const fatbin *code, const image *cubin) {
    for (unsigned i = 0; i < code->images->len; i++)
        if (image_at(code, i)->kind == IMAGE_PTX && image_at(code, i)->arch == cubin->arch)
            return image_at(code, i);
    return NULL;
}

static bool something_runs_on(const GPtrArray *binaries, const char *target) {
    g_autoptr(GPtrArray) images = g_ptr_array_new();
    for (unsigned i = 0; i < binaries->len && images->len == 0; i++) {
        const binary *input = binaries->pdata[i];
        for (unsigned k = 0; k < input->fatbins->len; k++)
            select_images(&g_array_index(input->fatbins, fatbin, k), target, images);
    }
    return images->len > 0;
}

static const char *newest_of(const GPtrArray *list) {
    return list->pdata[list->len - 1];
}

bool choose_targets(const GPtrArray *binaries, const arch_choice *wanted, GPtrArray *targets,
                    GError **error) {
    g_autoptr(GPtrArray) compiled = g_ptr_array_new(), portable = g_ptr_array_new();
    for (unsigned i = 0; i < binaries->len; i++)
        list_architectures(binaries->pdata[i], compiled, portable);
    if (wanted->how == ARCH_ALL && compiled->len > 0) {
        g_ptr_array_extend(targets, compiled, NULL, NULL);
        for (unsigned i = 0; i < portable->len; i++) /* PTX for a GPU that no cubin serves */
            if (arch_number(portable->pdata[i]) > arch_number(newest_of(compiled)))
                arch_list_add(targets, portable->pdata[i]);
        return true;
    }
    const GPtrArray *present = compiled->len > 0 ? compiled : portable;
    for (unsigned i = 0; i < wanted->list->len; i++) {
        const char *arch = wanted->list->pdata[i];
        /* Unasked, machine code for another GPU says more than PTX compiled for this one. */
        if (wanted->how == ARCH_DEFAULT && compiled->len > 0 ? arch_list_has(compiled, arch)
                                                             : something_runs_on(binaries, arch))
            arch_list_add(targets, arch);
        else if (wanted->how == ARCH_NAMED && present->len > 0)
            return refuse(error, "there is no device code for %s, only for %s", arch,
                          arch_list_text(present));
    }
    if (targets->len == 0)
        arch_list_add(targets, newest_of(present->len > 0 ? present : wanted->list));
    return true;
}
