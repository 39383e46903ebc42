#include "binary.h"

#include "cubin.h"
#include "tools.h"

#include <ar.h>
#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t payload_bytes;
} fatbin_header;

static const uint32_t fatbin_magic = 0xba55ed50;

static bool begins_fatbin(const char *bytes, size_t size) {
    return size >= sizeof fatbin_magic && memcmp(bytes, &fatbin_magic, sizeof fatbin_magic) == 0;
}

/* The linker joins fat binaries end to end, aligned to 8. False if one is cut short. */
static bool add_fatbins(GArray *fatbins, const char *name, const char *bytes, size_t size) {
    const unsigned before = fatbins->len;
    for (size_t at = 0; at < size; at += 8 - at % 8) {
        if (!begins_fatbin(bytes + at, size - at))
            continue;
        fatbin_header header;
        if (size - at < sizeof header)
            return false;
        memcpy(&header, bytes + at, sizeof header);
        if (header.header_bytes < sizeof header || header.header_bytes > size - at ||
            header.payload_bytes > size - at - header.header_bytes)
            return false;
        const fatbin found = {name, bytes + at, header.header_bytes + header.payload_bytes};
        g_array_append_val(fatbins, found);
        at += found.size - 1;
    }
    for (unsigned i = before; fatbins->len - before > 1 && i < fatbins->len; i++)
        g_array_index(fatbins, fatbin, i).name = text("%s#%u", name, i - before + 1);
    return true;
}

static Elf_Scn *section_named(Elf *elf, const char *name) {
    Elf_Scn *part = NULL;
    while ((part = elf_nextscn(elf, part)) && strcmp(elf_section_name(elf, part), name) != 0)
        continue;
    return part;
}

static bool add_elf(GArray *fatbins, const char *name, Elf *elf) {
    if (!elf_is_whole(elf))
        return false;
    fatbin whole = {.name = name};
    whole.bytes = elf_rawfile(elf, &whole.size);
    if (elf_is_cubin(elf)) {
        g_array_append_val(fatbins, whole);
        return true;
    }
    Elf_Scn *part = section_named(elf, ".nv_fatbin");
    if (!part && !(part = section_named(elf, "__nv_relfatbin")))
        return true;
    GElf_Shdr header;
    return gelf_getshdr(part, &header) && header.sh_offset <= whole.size &&
           header.sh_size <= whole.size - header.sh_offset &&
           add_fatbins(fatbins, name, whole.bytes + header.sh_offset, header.sh_size);
}

static bool add_archive(GArray *fatbins, const char *name, Elf *archive) {
    size_t size, end = SARMAG;
    const char *bytes = elf_rawfile(archive, &size);
    for (Elf_Cmd next = ELF_C_READ_MMAP; next != ELF_C_NULL;) {
        g_autoptr(Elf) member = elf_begin(-1, next, archive);
        const Elf_Arhdr *header = member ? elf_getarhdr(member) : NULL;
        if (!header)
            break;
        /* libelf trims a member's size to what is there, so read the size that was written. */
        const struct ar_hdr *written = (const struct ar_hdr *)(bytes + elf_getbase(member)) - 1;
        end = elf_getbase(member) + strtoull(written->ar_size, NULL, 10);
        if (elf_kind(member) == ELF_K_ELF &&
            !add_elf(fatbins, text("%s(%s)", name, header->ar_name), member))
            return false;
        next = elf_next(member);
    }
    return end <= size && size - end <= 1; /* Members are padded to an even size. */
}

static bool find_fatbins(binary *input, GError **error) {
    char *bytes = g_mapped_file_get_contents(input->file);
    const size_t size = g_mapped_file_get_length(input->file);
    if (size == 0)
        return refuse(error, "the file is empty");
    const char *name = text_take(g_path_get_basename(input->path));
    g_autoptr(Elf) elf = elf_memory(bytes, size);
    bool whole = false;
    if (begins_fatbin(bytes, size))
        whole = add_fatbins(input->fatbins, name, bytes, size);
    else if (elf_kind(elf) == ELF_K_AR)
        whole = add_archive(input->fatbins, name, elf);
    else if (memcmp(bytes, "!<thin>", MIN(size, strlen("!<thin>"))) == 0)
        return refuse(error, "a thin archive holds no code of its own: inspect its members");
    else if (memcmp(bytes, ELFMAG, MIN(size, SELFMAG)) == 0)
        whole = elf && add_elf(input->fatbins, name, elf);
    else
        return refuse(error,
                      "no device code: this is not a .cu file, cubin, fatbin, object, library "
                      "or executable");
    if (!whole)
        return refuse(error, "the file is truncated or damaged");
    return input->fatbins->len > 0 || refuse(error, "the file has no device code");
}

binary *binary_open(const char *path, GError **error) {
    g_autoptr(GError) unreadable = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &unreadable);
    if (!file) {
        refuse(error, "%s", printable(unreadable->message));
        return NULL;
    }
    binary *input = g_new(binary, 1);
    *input = (binary){path, file, g_array_new(FALSE, FALSE, sizeof(fatbin))};
    if (find_fatbins(input, error))
        return input;
    binary_close(input);
    return NULL;
}

void binary_close(binary *input) {
    g_array_unref(input->fatbins);
    g_mapped_file_unref(input->file);
    g_free(input);
}

bool is_arch(const char *name) {
    return g_regex_match_simple("^sm_[0-9]{2,3}[a-z]?\\z", name, G_REGEX_RAW, 0);
}

unsigned arch_number(const char *arch) {
    return strtoul(arch + strlen("sm_"), NULL, 10);
}

static bool arch_covers(const char *wanted, const char *arch) {
    return strcmp(wanted, arch) == 0 || strcmp(wanted, text("sm_%u", arch_number(arch))) == 0;
}

static int oldest_first(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    return arch_number(a) != arch_number(b) ? (arch_number(a) < arch_number(b) ? -1 : 1)
                                            : strcmp(a, b);
}

/* The architectures, each once, of the files NAME.ARCH.`extension` in cuobjdump's listing. */
static GPtrArray *architectures_in(const char *listing, const char *extension) {
    GPtrArray *found = g_ptr_array_new();
    g_autoptr(GRegex) pattern = g_regex_new(text("\\.(sm_[0-9]+[a-z]?)\\.%s$", extension),
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, listing, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        const char *arch = text_take(g_match_info_fetch(match, 1));
        if (!g_ptr_array_find(found, arch, NULL))
            g_ptr_array_add(found, (char *)arch);
    }
    g_ptr_array_sort(found, oldest_first);
    return found;
}

/* The architectures of the machine code and of the PTX in the file "code" in `folder`. On success,
 * release both with g_ptr_array_unref. */
static bool list_contents(const char *folder, GPtrArray **compiled, GPtrArray **portable,
                          GError **error) {
    g_autofree char *listing =
        tools_run((const char *[]){"cuobjdump", "-lelf", "-lptx", "code", NULL}, folder, error);
    if (!listing)
        return false;
    *compiled = architectures_in(listing, "cubin");
    *portable = architectures_in(listing, "ptx");
    return true;
}

/* Those that `except` does not cover, with commas between; or NULL. */
static const char *list_except(const GPtrArray *architectures, const char *except) {
    const char *list = NULL;
    for (unsigned i = 0; i < architectures->len; i++) {
        const char *arch = architectures->pdata[i];
        if (!arch_covers(except, arch))
            list = list ? text("%s, %s", list, arch) : arch;
    }
    return list;
}

const char *binary_choose_arch(const binary *input, const char *wanted, const char *preferred,
                               const char **others, GError **error) {
    const char *folder = tools_folder(error);
    if (!folder)
        return NULL;
    g_autofree char *target = realpath(input->path, NULL);
    if (!target || symlink(target, text("%s/code", folder)) != 0) {
        refuse(error, "cannot link to it from %s: %s", printable(folder), g_strerror(errno));
        return NULL;
    }
    g_autoptr(GPtrArray) compiled = NULL, portable = NULL;
    if (!list_contents(folder, &compiled, &portable, error))
        return NULL;
    const char *all = list_except(compiled, "");
    if (!all) {
        refuse(error,
               "the file has no machine code%s: build it with -arch=sm_NN, or if it was built with "
               "-dlto, inspect the linked program",
               portable->len ? text(", only PTX (for %s)", list_except(portable, "")) : "");
        return NULL;
    }
    const char *arch = wanted ? wanted : preferred;
    if (list_except(compiled, arch) == all) {
        if (wanted) {
            refuse(error, "the file has no device code for %s, only for %s", wanted, all);
            return NULL;
        }
        arch = text("sm_%u", arch_number(compiled->pdata[compiled->len - 1]));
    }
    *others = list_except(compiled, arch);
    return arch;
}

/* Extracts the one file whose name ends in `ending`, and returns its path. */
static const char *extract(const char *option, const char *ending, const char *folder,
                           GError **error) {
    g_autofree char *output =
        tools_run((const char *[]){"cuobjdump", option, ending, "code", NULL}, folder, error);
    g_autoptr(GDir) files = output ? g_dir_open(folder, 0, error) : NULL;
    if (!files)
        return NULL;
    for (const char *name; (name = g_dir_read_name(files));)
        if (g_str_has_suffix(name, ending)) {
            /* The name comes from the input, and nvdisasm would repeat it in its messages. */
            const char *path = text("%s/code%s", folder, ending);
            if (rename(text("%s/%s", folder, name), path) == 0)
                return path;
        }
    refuse(error, "cuobjdump extracted no %s file", ending);
    return NULL;
}

bool fatbin_unpack(const fatbin *code, const char *arch, const char *folder, GArray *found,
                   GError **error) {
    if (!g_file_set_contents_full(text("%s/code", folder), code->bytes, (gssize)code->size,
                                  G_FILE_SET_CONTENTS_NONE, 0600, error))
        return false;
    g_autoptr(GPtrArray) compiled = NULL, portable = NULL;
    if (!list_contents(folder, &compiled, &portable, error))
        return false;
    for (unsigned i = 0; i < compiled->len; i++) {
        unpacked files = {.arch = compiled->pdata[i]};
        if (!arch_covers(arch, files.arch))
            continue;
        if (!(files.cubin = extract("-xelf", text(".%s.cubin", files.arch), folder, error)))
            return false;
        if (g_ptr_array_find(portable, files.arch, NULL) &&
            !(files.ptx = extract("-xptx", text(".%s.ptx", files.arch), folder, error)))
            return false;
        g_array_append_val(found, files);
    }
    return true;
}
