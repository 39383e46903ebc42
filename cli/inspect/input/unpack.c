#include "unpack.h"

#include "../arch.h"
#include "../tools.h"
#include "flags.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *unpack_image(const image *code, const char *folder, GError **error) {
    const char *ending = code->kind == IMAGE_PTX ? ".ptx" : ".cubin";
    const char *path = text("%s/code%s", folder, ending);
    if (!code->is_entry)
        return image_write(code, path, error) ? path : NULL;
    if (!image_write(code, text("%s/entry", folder), error))
        return NULL;
    const char *option = code->kind == IMAGE_PTX ? "-xptx" : "-xelf";
    g_autofree char *output =
        tools_run((const char *[]){"cuobjdump", option, "all", "entry", NULL}, folder, error);
    g_autoptr(GDir) files = output ? g_dir_open(folder, 0, error) : NULL;
    if (!files)
        return NULL;
    /* The name comes from the input, and nvdisasm would repeat it in its messages. */
    for (const char *name; (name = g_dir_read_name(files));)
        if (g_str_has_suffix(name, ending) && rename(text("%s/%s", folder, name), path) == 0)
            return path;
    refuse(error, "cuobjdump extracted no %s file", ending);
    return NULL;
}

/* Code that is specific to an architecture or a family must be compiled as such. */
static const char *arch_flag(const image *code, const char *target) {
    const char *suffix = code->arch + strlen(arch_base(code->arch));
    return text("-arch=%s", *suffix ? text("%s%s", arch_base(target), suffix) : target);
}

static bool run_command(GPtrArray *command, const char *folder, GError **error) {
    g_ptr_array_add(command, NULL);
    g_autofree char *said = tools_run((const char **)command->pdata, folder, error);
    g_ptr_array_set_size(command, (int)command->len - 1);
    return said != NULL;
}

static GPtrArray *command_of(const char *const *words) {
    GPtrArray *command = g_ptr_array_new();
    for (; *words; words++)
        g_ptr_array_add(command, (char *)*words);
    return command;
}

const char *assemble_ptx(const image *code, const char *ptx, const char *target, const char *folder,
                         GError **error) {
    g_autofree char *source = NULL;
    if (!g_file_get_contents(ptx, &source, NULL, error))
        return NULL;
    g_autoptr(GPtrArray) command = command_of(
        (const char *[]){"ptxas", arch_flag(code, target), "-o", "built.cubin", "code.ptx", NULL});
    keep_ptxas_options(code->options, command);
    if (g_regex_match_simple("^\\s*\\.target.*debug", source, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        g_ptr_array_add(command, "-g");
    else if (strstr(source, ".file"))
        g_ptr_array_add(command, "-lineinfo");
    if (!run_command(command, folder, NULL)) { /* It may refer to symbols of other files. */
        g_ptr_array_add(command, "--compile-only");
        if (!run_command(command, folder, error))
            return NULL;
    }
    return text("%s/built.cubin", folder);
}

/* nvlink loads PATH/lib64/libnvvm.so, and NVIDIA's wheels keep that library in lib/ instead. */
static bool link_to_nvvm(const char *toolkit, const char *folder, GError **error) {
    const char *libraries = text("%s/nvvm/lib64", toolkit);
    if (!g_file_test(libraries, G_FILE_TEST_IS_DIR))
        libraries = text("%s/lib", toolkit);
    return symlink(libraries, text("%s/lib64", folder)) == 0 ||
           refuse(error, "cannot write in %s: %s", printable(folder), g_strerror(errno));
}

const char *link_lto(const GPtrArray *images, const char *target, const char *folder,
                     GError **error) {
    const char *toolkit = tools_toolkit(error);
    if (!toolkit)
        return NULL;
    /* CUDA 12's nvlink wants libcudadevrt even where nothing calls it. */
    g_autoptr(GPtrArray) command = command_of((const char *[]){
        "nvlink", "-dlto", "-nvvmpath=.", text("-L%s/lib64", toolkit), text("-L%s/lib", toolkit),
        "-lcudadevrt", arch_flag(images->pdata[0], target), "-o", "built.cubin", NULL});
    for (unsigned i = 0; i < images->len; i++) {
        const char *name = text("%u.fatbin", i);
        if (!image_write(images->pdata[i], text("%s/%s", folder, name), error))
            return NULL;
        g_ptr_array_add(command, (char *)name);
    }
    return link_to_nvvm(toolkit, folder, error) && run_command(command, folder, error)
               ? text("%s/built.cubin", folder)
               : NULL;
}
