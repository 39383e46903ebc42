/* NVIDIA does not document fat binaries. The layout below agrees with `cuobjdump -lelf -lptx`. */
#include "binary.h"

#include "../../command.h"
#include "../code/cubin.h"

#include <ar.h>
#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t payload_bytes; /* its entries, end to end */
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes;
    uint32_t compressed_bytes;
    uint32_t options_at; /* within the header: the offset and length of a string; or 0 */
    uint32_t code_version, sm, name_at, name_bytes;
    uint64_t flags;
} entry_header;

static const uint32_t fatbin_magic = 0xba55ed50;
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO = 8 };
enum { FLAG_ARCH_SPECIFIC = 1 << 20, FLAG_FAMILY_SPECIFIC = 1 << 21 };
enum { DEEPEST_ARCHIVE = 8, PTX_PREAMBLE = 1 << 16 };

typedef enum { READ, FOREIGN, DAMAGED } outcome;

static outcome add_file(GArray *fatbins, const char *name, const char *bytes, size_t size,
                        unsigned depth);

static bool begins_with(const char *bytes, size_t size, const void *magic, size_t length) {
    return size >= length && memcmp(bytes, magic, length) == 0;
}

static void fatbin_clear(void *data) {
    g_array_unref(((fatbin *)data)->images);
}

static GArray *add_fatbin(GArray *fatbins, const char *name) {
    const fatbin added = {name, g_array_new(FALSE, FALSE, sizeof(image))};
    g_array_append_val(fatbins, added);
    return added.images;
}

static const char *options_of(const entry_header *header, const char *bytes) {
    uint32_t string[2];
    if (!header->options_at || header->options_at > header->header_bytes - sizeof string)
        return "";
    memcpy(string, bytes + header->options_at, sizeof string);
    if (string[0] > header->header_bytes || string[1] > header->header_bytes - string[0])
        return "";
    return text_take(g_strndup(bytes + string[0], string[1]));
}

static bool add_entries(GArray *images, const char *bytes, size_t size) {
    entry_header header;
    for (size_t at = 0; at < size; at += header.header_bytes + header.payload_bytes) {
        if (size - at < sizeof header)
            return false;
        memcpy(&header, bytes + at, sizeof header);
        if (header.header_bytes < sizeof header || header.header_bytes > size - at ||
            header.payload_bytes > size - at - header.header_bytes)
            return false;
        if (header.kind != ENTRY_PTX && header.kind != ENTRY_CUBIN && header.kind != ENTRY_LTO)
            continue;
        const image entry = {.kind = header.kind == ENTRY_CUBIN ? IMAGE_CUBIN
                                     : header.kind == ENTRY_PTX ? IMAGE_PTX
                                                                : IMAGE_LTO,
                             .arch = text("sm_%u%s", header.sm,
                                          header.flags & FLAG_ARCH_SPECIFIC     ? "a"
                                          : header.flags & FLAG_FAMILY_SPECIFIC ? "f"
                                                                                : ""),
                             .options =
                                 header.kind == ENTRY_PTX ? options_of(&header, bytes + at) : "",
                             .is_entry = true,
                             .bytes = bytes + at,
                             .size = header.header_bytes + header.payload_bytes};
        g_array_append_val(images, entry);
    }
    return true;
}

/* The linker joins fat binaries end to end, aligned to 8. False if one is cut short. */
static bool add_fatbins(GArray *fatbins, const char *name, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8 - at % 8) {
        if (!begins_with(bytes + at, size - at, &fatbin_magic, sizeof fatbin_magic))
            continue;
        fatbin_header header;
        if (size - at < sizeof header)
            return false;
        memcpy(&header, bytes + at, sizeof header);
        if (header.header_bytes < sizeof header || header.header_bytes > size - at ||
            header.payload_bytes > size - at - header.header_bytes)
            return false;
        if (header.payload_bytes > 0 &&
            !add_entries(add_fatbin(fatbins, name), bytes + at + header.header_bytes,
                         header.payload_bytes))
            return false;
        at += header.header_bytes + header.payload_bytes - 1;
    }
    return true;
}

static bool add_sections(GArray *fatbins, const char *name, Elf *elf, const char *section) {
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    GElf_Shdr header;
    for (Elf_Scn *part = NULL; (part = elf_nextscn(elf, part));)
        if (strcmp(elf_section_name(elf, part), section) == 0 &&
            !(gelf_getshdr(part, &header) && header.sh_offset <= size &&
              header.sh_size <= size - header.sh_offset &&
              add_fatbins(fatbins, name, bytes + header.sh_offset, header.sh_size)))
            return false;
    return true;
}

/* With the host compiler's -flto, the fat binary is inside that compiler's own bytecode. */
static bool hides_device_code(const char *bytes, size_t size) {
    static const char bitcode[] = "BC\xc0\xde", gcc[] = ".gnu.lto_", call[] = "__cudaRegister";
    return (begins_with(bytes, size, bitcode, strlen(bitcode)) ||
            memmem(bytes, size, gcc, strlen(gcc))) &&
           memmem(bytes, size, call, strlen(call));
}

static bool add_elf(GArray *fatbins, const char *name, Elf *elf) {
    GElf_Ehdr header;
    if (!elf_is_whole(elf) || !gelf_getehdr(elf, &header))
        return false;
    image whole = {.kind = IMAGE_CUBIN, .options = ""};
    whole.bytes = elf_rawfile(elf, &whole.size);
    if (elf_is_cubin(elf)) {
        whole.arch = cubin_arch(elf);
        g_array_append_val(add_fatbin(fatbins, name), whole);
        return true;
    }
    const unsigned before = fatbins->len;
    if (!add_sections(fatbins, name, elf, ".nv_fatbin"))
        return false;
    /* A program keeps the -rdc code that it was linked from, which would then count twice. */
    if ((fatbins->len == before || header.e_type == ET_REL) &&
        !add_sections(fatbins, name, elf, "__nv_relfatbin"))
        return false;
    if (fatbins->len == before && header.e_type == ET_REL &&
        hides_device_code(whole.bytes, whole.size))
        add_fatbin(fatbins, name);
    return true;
}

static bool add_archive(GArray *fatbins, const char *name, Elf *archive, unsigned depth) {
    size_t size, end = SARMAG;
    const char *bytes = elf_rawfile(archive, &size);
    for (Elf_Cmd next = ELF_C_READ_MMAP; next != ELF_C_NULL;) {
        g_autoptr(Elf) member = elf_begin(-1, next, archive);
        const Elf_Arhdr *header = member ? elf_getarhdr(member) : NULL;
        if (!header)
            break;
        /* libelf trims a member's size to what is there, so read the size that was written. */
        const size_t start = elf_getbase(member);
        end = start + strtoull(((const struct ar_hdr *)(bytes + start) - 1)->ar_size, NULL, 10);
        if (end < start || end > size)
            return false;
        const bool is_index = *header->ar_name == '/';
        if (!is_index && end > start &&
            add_file(fatbins, text("%s(%s)", name, header->ar_name), bytes + start, end - start,
                     depth + 1) == DAMAGED)
            return false;
        next = elf_next(member);
    }
    return size - end <= 1; /* Members are padded to an even size. */
}

static bool add_ptx(GArray *fatbins, const char *name, const char *bytes, size_t size) {
    if (begins_with(bytes, size, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        bytes += strlen(BYTE_ORDER_MARK);
        size -= strlen(BYTE_ORDER_MARK);
    }
    size = strnlen(bytes, size); /* NVRTC's PTX ends in a NUL, which programs often save. */
    g_autoptr(GRegex) target = g_regex_new("^\\s*\\.target\\s+(sm_[0-9]{2,3}[a-z]?)",
                                           G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(target, bytes, (gssize)MIN(size, PTX_PREAMBLE), 0, 0, &match, NULL))
        return false;
    const image ptx = {IMAGE_PTX, text_take(g_match_info_fetch(match, 1)), "", false, bytes, size};
    g_array_append_val(add_fatbin(fatbins, name), ptx);
    return true;
}

static outcome add_file(GArray *fatbins, const char *name, const char *bytes, size_t size,
                        unsigned depth) {
    g_autoptr(Elf) elf = elf_memory((char *)bytes, size);
    if (elf_kind(elf) == ELF_K_AR)
        return depth < DEEPEST_ARCHIVE && add_archive(fatbins, name, elf, depth) ? READ : DAMAGED;
    const unsigned before = fatbins->len;
    if (begins_with(bytes, size, &fatbin_magic, sizeof fatbin_magic)) {
        if (!add_fatbins(fatbins, name, bytes, size))
            return DAMAGED;
    } else if (memcmp(bytes, ELFMAG, MIN(size, SELFMAG)) == 0) {
        if (!elf || !add_elf(fatbins, name, elf))
            return DAMAGED;
    } else if (hides_device_code(bytes, size)) {
        add_fatbin(fatbins, name);
    } else if (!add_ptx(fatbins, name, bytes, size)) {
        return FOREIGN;
    }
    for (unsigned i = before; fatbins->len - before > 1 && i < fatbins->len; i++)
        g_array_index(fatbins, fatbin, i).name = text("%s#%u", name, i - before + 1);
    return READ;
}

static bool find_fatbins(binary *input, const char *name, GError **error) {
    const char *bytes = g_mapped_file_get_contents(input->file);
    const size_t size = g_mapped_file_get_length(input->file);
    if (size == 0)
        return refuse(error, "the file is empty");
    if (begins_with(bytes, size, "!<thin>", strlen("!<thin>")))
        return refuse(error, "a thin archive holds no code of its own: inspect its members");
    const outcome found = add_file(input->fatbins, name, bytes, size, 0);
    if (found == FOREIGN)
        return refuse(error, "no device code: this is not a .cu file, cubin, fatbin, header, PTX "
                             "file, object, library, executable or compile_commands.json");
    return found == READ || refuse(error, "the file is truncated or damaged");
}

binary *binary_open(const char *path, const char *name, GError **error) {
    g_autoptr(GError) unreadable = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &unreadable);
    if (!file) {
        refuse(error, "%s", printable(unreadable->message));
        return NULL;
    }
    binary *input = g_new(binary, 1);
    *input = (binary){file, g_array_new(FALSE, FALSE, sizeof(fatbin))};
    g_array_set_clear_func(input->fatbins, fatbin_clear);
    if (find_fatbins(input, name, error))
        return input;
    binary_close(input);
    return NULL;
}

void binary_close(binary *input) {
    g_array_unref(input->fatbins);
    g_mapped_file_unref(input->file);
    g_free(input);
}

bool image_write(const image *code, const char *path, GError **error) {
    const fatbin_header header = {fatbin_magic, 1, sizeof header, code->size};
    FILE *file = fopen(path, "wbe");
    if (file) {
        const bool written = (!code->is_entry || fwrite(&header, sizeof header, 1, file) == 1) &&
                             fwrite(code->bytes, 1, code->size, file) == code->size;
        if (fclose(file) == 0 && written)
            return true;
    }
    return refuse(error, "cannot write %s: %s", printable(path), g_strerror(errno));
}
