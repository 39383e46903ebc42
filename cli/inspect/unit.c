#include "unit.h"

#include "input/selection.h"
#include "input/unpack.h"
#include "tools.h"

static unit *add_unit(GPtrArray *units, const opened_input *input, const fatbin *code,
                      const image *chosen, const char *target) {
    unit *added = g_new(unit, 1);
    *added = (unit){.from = input,
                    .name = code->name,
                    .target = target,
                    .images = g_ptr_array_new(),
                    .ptx = chosen->kind == IMAGE_CUBIN ? ptx_of(code, chosen) : NULL};
    g_ptr_array_add(added->images, (void *)chosen);
    g_ptr_array_add(units, added);
    return added;
}

void unit_free(void *data) {
    unit *old = data;
    g_ptr_array_unref(old->images);
    g_free(old);
}

/* LTO code calls across files, so all of it for one target is linked together. */
static void add_image(GPtrArray *units, GHashTable *lto_units, const opened_input *input,
                      const fatbin *code, const image *chosen, const char *target, bool is_stray) {
    unit *linked = chosen->kind == IMAGE_LTO ? g_hash_table_lookup(lto_units, target) : NULL;
    if (linked) {
        g_ptr_array_add(linked->images, (void *)chosen);
        linked->name = text("the LTO code of %u objects", linked->images->len);
        return;
    }
    unit *added = add_unit(units, input, code, chosen, target);
    added->is_stray = is_stray;
    if (chosen->kind == IMAGE_LTO)
        g_hash_table_insert(lto_units, (char *)target, added);
}

static void add_input(const opened_input *input, const GPtrArray *targets, GPtrArray *units,
                      GHashTable *lto_units, report *all) {
    for (unsigned i = 0; i < input->code->fatbins->len; i++) {
        const fatbin *code = &g_array_index(input->code->fatbins, fatbin, i);
        bool runs = false;
        for (unsigned t = 0; t < targets->len; t++) {
            g_autoptr(GPtrArray) images = g_ptr_array_new();
            select_images(code, targets->pdata[t], images);
            for (unsigned k = 0; k < images->len; k++)
                add_image(units, lto_units, input, code, images->pdata[k], targets->pdata[t],
                          false);
            runs |= images->len > 0;
        }
        const image *newest = newest_image(code);
        if (!newest)
            report_skip(all, code->name,
                        "its device code is in a form that workmem cannot read, as after the host "
                        "compiler's -flto: inspect the linked program",
                        false);
        else if (!runs)
            add_image(units, lto_units, input, code, newest, arch_base(newest->arch), true);
    }
}

void list_units(const GPtrArray *inputs, GPtrArray *units, report *all) {
    g_autoptr(GHashTable) lto_units = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < inputs->len; i++)
        if (((const opened_input *)inputs->pdata[i])->code)
            add_input(inputs->pdata[i], all->architectures, units, lto_units, all);
}

static bool build_cubin(unit *code, GError **error) {
    const image *first = code->images->pdata[0];
    const char *folder = tools_folder(error);
    if (folder && first->kind == IMAGE_LTO)
        code->built = link_lto(code->images, code->target, folder, error);
    else if (folder && (code->built_ptx = unpack_image(first, folder, error)))
        code->built = assemble_ptx(first, code->built_ptx, code->target, folder, error);
    return code->built != NULL;
}

/* A library's cubins would fill the disk, so each is unpacked for as long as it is needed. */
static bool unpack_cubin(const unit *code, bool with_ptx, loaded_unit *loaded, GError **error) {
    loaded->folder = tools_folder(error);
    loaded->path =
        loaded->folder ? unpack_image(code->images->pdata[0], loaded->folder, error) : NULL;
    if (!loaded->path || !with_ptx || !code->ptx)
        return loaded->path != NULL;
    loaded->ptx_path = unpack_image(code->ptx, loaded->folder, error);
    return loaded->ptx_path != NULL;
}

static bool load_cubin(unit *code, bool with_ptx, loaded_unit *loaded, GError **error) {
    if (((const image *)code->images->pdata[0])->kind == IMAGE_CUBIN) {
        if (!unpack_cubin(code, with_ptx, loaded, error))
            return false;
    } else {
        if (!code->built && !build_cubin(code, error))
            return false;
        loaded->path = code->built;
        loaded->ptx_path = code->built_ptx;
    }
    gsize size = 0;
    if (!g_file_get_contents(loaded->path, &loaded->bytes, &size, error))
        return false;
    loaded->elf = elf_memory(loaded->bytes, size);
    loaded->module = cubin_read(loaded->elf, error);
    return loaded->module != NULL;
}

loaded_unit *unit_load(unit *code, bool with_ptx, GError **error) {
    loaded_unit *loaded = g_new0(loaded_unit, 1);
    if (load_cubin(code, with_ptx, loaded, error))
        return loaded;
    unit_unload(loaded);
    return NULL;
}

void unit_unload(loaded_unit *loaded) {
    g_clear_pointer(&loaded->module, cubin_free);
    elf_end(loaded->elf);
    g_free(loaded->bytes);
    if (loaded->folder)
        tools_remove_folder(loaded->folder);
    g_free(loaded);
}

loaded_unit *unit_load_debug(const unit *code) {
    const char *path = compile_debug(code->from->build);
    g_autoptr(binary) debug = path ? binary_open(path, code->name, NULL) : NULL;
    g_autoptr(GPtrArray) images = g_ptr_array_new();
    if (debug && debug->fatbins->len > 0)
        select_images(&g_array_index(debug->fatbins, fatbin, 0), code->target, images);
    unit twin = {.target = code->target, .images = images};
    return images->len > 0 ? unit_load(&twin, false, NULL) : NULL;
}
