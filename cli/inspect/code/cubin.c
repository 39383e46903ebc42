/* NVIDIA does not document these sections. The layout below agrees with `cuobjdump -elf`, and the
 * tests hold its figures to those of `ptxas -v` and of the runtime. */
#include "cubin.h"

#include "encoding.h"

#include <gelf.h>
#include <string.h>

enum {
    INFO_MAX_THREADS = 0x05,
    INFO_PARAMETER_BANK = 0x0a,
    INFO_EXTERNALS = 0x0f,
    INFO_REQUIRED_THREADS = 0x10,
    INFO_STACK = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_REGISTERS = 0x2f,
    INFO_JUMP_TABLES = 0x34,
    INFO_CUDA_VERSION = 0x37,
    INFO_LARGE_PARAMETER = 0x45,
    INFO_SYSTEM_CALLS = 0x46,
    INFO_BARRIERS = 0x4c,
    INFO_ANNOTATIONS = 0x55
};
enum { FORMAT_PAYLOAD = 4, ANNOTATION_SPILL = 1, SYMBOL_IS_KERNEL = 0x10, RESERVED_SHARED = 1024 };
enum { CUDA_13 = 130, NEW_ABI = 8, OLD_FLAG_ARCH_SPECIFIC = 0x800, NEW_FLAG_ARCH_SPECIFIC = 0x8 };

typedef struct {
    Elf *elf;
    Elf_Data *symbols;
    size_t strings;
    cubin *module;
} reader;

bool is_system_call(const char *symbol) {
    return word_in(symbol, "malloc free vprintf __assertfail") ||
           g_str_has_prefix(symbol, "__cuda_syscall");
}

bool is_malloc(const char *symbol) {
    return is_system_call(symbol) && g_str_has_suffix(symbol, "malloc");
}

bool elf_is_cubin(Elf *elf) {
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_machine == EM_CUDA;
}

bool elf_is_whole(Elf *elf) {
    size_t size = 0;
    GElf_Ehdr header;
    return elf_rawfile(elf, &size) && gelf_getehdr(elf, &header) && header.e_shoff <= size &&
           (size_t)header.e_shnum * header.e_shentsize <= size - header.e_shoff &&
           header.e_phoff <= size &&
           (size_t)header.e_phnum * header.e_phentsize <= size - header.e_phoff;
}

const char *elf_section_name(Elf *elf, Elf_Scn *part) {
    size_t names;
    GElf_Shdr header;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(part, &header)
                           ? elf_strptr(elf, names, header.sh_name)
                           : NULL;
    return name ? name : "";
}

static unsigned sm_of(const GElf_Ehdr *header) {
    return (header->e_flags >> (header->e_ident[EI_ABIVERSION] >= NEW_ABI ? 8 : 0)) & 0xff;
}

const char *cubin_arch(Elf *elf) {
    static const unsigned char specific_record[] = {0x02, 0x09, 0x01}; /* since CUDA 13 */
    GElf_Ehdr header = {0};
    gelf_getehdr(elf, &header);
    bool specific =
        header.e_flags & (header.e_ident[EI_ABIVERSION] >= NEW_ABI ? NEW_FLAG_ARCH_SPECIFIC
                                                                   : OLD_FLAG_ARCH_SPECIFIC);
    for (Elf_Scn *part = NULL; (part = elf_nextscn(elf, part));) {
        const Elf_Data *data =
            strcmp(elf_section_name(elf, part), ".nv.compat") == 0 ? elf_rawdata(part, NULL) : NULL;
        specific |= data && data->d_buf && data->d_size >= sizeof specific_record &&
                    memcmp(data->d_buf, specific_record, sizeof specific_record) == 0;
    }
    return text("sm_%u%s", sm_of(&header), specific ? "a" : "");
}

static const char *symbol_at(const reader *in, size_t index, GElf_Sym *symbol) {
    const char *name = gelf_getsym(in->symbols, (int)index, symbol)
                           ? elf_strptr(in->elf, in->strings, symbol->st_name)
                           : NULL;
    return name ? intern(name) : NULL;
}

static function *function_named(const reader *in, const char *name) {
    return name ? g_hash_table_lookup(in->module->functions, name) : NULL;
}

static void function_free(void *data) {
    function *described = data;
    g_array_unref(described->parameters);
    g_hash_table_unref(described->spills);
    g_hash_table_unref(described->system_calls);
    g_free(described);
}

static void read_symbols(const reader *in) {
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = symbol_at(in, i, &symbol)); i++) {
        const unsigned type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC && symbol.st_shndx != SHN_UNDEF && !function_named(in, name)) {
            function *found = g_new(function, 1);
            *found = (function){.symbol = name,
                                .symbol_index = i,
                                .is_kernel = symbol.st_other & SYMBOL_IS_KERNEL,
                                .parameters = g_array_new(FALSE, TRUE, sizeof(extent)),
                                .spills = g_hash_table_new(NULL, NULL),
                                .system_calls = g_hash_table_new(NULL, NULL)};
            g_hash_table_insert(in->module->functions, (char *)name, found);
            if (found->is_kernel)
                g_ptr_array_add(in->module->kernels, found);
        } else if (type != STT_SECTION && symbol.st_size > 0 &&
                   strcmp(elf_section_name(in->elf, elf_getscn(in->elf, symbol.st_shndx)),
                          ".nv.constant3") == 0) {
            const extent constant = {name, symbol.st_value, symbol.st_size};
            g_array_append_val(in->module->constants, constant);
        }
    }
}

/* One attribute of .nv.info. Its value is `small`, or else `count` words. */
typedef struct {
    unsigned attribute, small, count;
    const unsigned char *words;
} record;

static uint32_t word(const record *from, unsigned index) {
    uint32_t value = 0;
    if (index < from->count)
        memcpy(&value, from->words + sizeof value * index, sizeof value);
    return value;
}

static void read_parameter(function *owner, const record *from) {
    const unsigned ordinal = word(from, 1) & 0xffff;
    if (ordinal >= owner->parameters->len)
        g_array_set_size(owner->parameters, ordinal + 1);
    g_array_index(owner->parameters, extent, ordinal) = (extent){
        .offset = word(from, 1) >> 16,
        .bytes = from->attribute == INFO_PARAMETER ? word(from, 2) >> 18 : word(from, 2) & 0xffff};
}

static void read_record(const reader *in, function *owner, const record *from) {
    switch (from->attribute) {
    case INFO_REGISTERS:
        owner->registers = word(from, 1);
        break;
    case INFO_STACK:
        owner->stack = word(from, 1);
        break;
    case INFO_BARRIERS:
        owner->barriers = from->small;
        break;
    case INFO_MAX_THREADS:
    case INFO_REQUIRED_THREADS:
        owner->max_threads = word(from, 0) * word(from, 1) * word(from, 2);
        for (unsigned i = 0; from->attribute == INFO_REQUIRED_THREADS && i < 3; i++)
            owner->required_block[i] = word(from, i);
        break;
    case INFO_EXTERNALS:
        for (unsigned i = 0; i < from->count; i++) {
            GElf_Sym symbol;
            const char *name = symbol_at(in, word(from, i), &symbol);
            owner->calls_malloc |= name && is_malloc(name);
        }
        break;
    case INFO_SYSTEM_CALLS:
        for (unsigned i = 0; i < from->count; i++)
            g_hash_table_add(owner->system_calls, GUINT_TO_POINTER(word(from, i)));
        break;
    case INFO_JUMP_TABLES:
        owner->has_jump_table = true;
        break;
    case INFO_CUDA_VERSION:
        in->module->marks_spills |= word(from, 0) >= CUDA_13;
        break;
    case INFO_PARAMETER_BANK:
        owner->parameter_base = word(from, 1) & 0xffff;
        owner->parameter_bytes = word(from, 1) >> 16;
        break;
    case INFO_PARAMETER:
    case INFO_LARGE_PARAMETER:
        read_parameter(owner, from);
        break;
    case INFO_ANNOTATIONS:
        for (unsigned i = 0; i + 1 < from->count; i += 2)
            if (word(from, i) == ANNOTATION_SPILL)
                g_hash_table_add(owner->spills, GUINT_TO_POINTER(word(from, i + 1)));
        break;
    default:
        break;
    }
}

/* `owner` is NULL for the module's own section, whose records begin with a symbol's index. */
static bool read_info(const reader *in, const Elf_Data *data, function *owner) {
    const unsigned char *bytes = data->d_buf;
    for (size_t at = 0; at + 4 <= data->d_size;) {
        record next = {.attribute = bytes[at + 1], .small = bytes[at + 2] | bytes[at + 3] << 8};
        const size_t payload = bytes[at] == FORMAT_PAYLOAD ? next.small : 0;
        next.words = bytes + at + 4;
        next.count = payload / 4;
        at += 4 + payload;
        if (at > data->d_size)
            return false;
        GElf_Sym symbol;
        function *described =
            owner ? owner : function_named(in, symbol_at(in, word(&next, 0), &symbol));
        if (described &&
            (owner || next.attribute == INFO_REGISTERS || next.attribute == INFO_STACK))
            read_record(in, described, &next);
        in->module->marks_spills |= described && g_hash_table_size(described->spills) > 0;
    }
    return true;
}

static void read_address_table(const reader *in, const Elf_Data *data, size_t entry_bytes) {
    for (size_t at = 0; at + entry_bytes <= data->d_size; at += entry_bytes) {
        Elf64_Rel entry; /* which is also how an Elf64_Rela begins */
        memcpy(&entry, (const char *)data->d_buf + at, sizeof entry);
        GElf_Sym symbol;
        g_hash_table_insert(in->module->address_table, GUINT_TO_POINTER(entry.r_offset),
                            (char *)symbol_at(in, ELF64_R_SYM(entry.r_info), &symbol));
    }
}

/* The function of a section named PREFIX SYMBOL, or NULL. */
static function *owner_of(const reader *in, const char *name, const char *prefix) {
    return g_str_has_prefix(name, prefix) ? function_named(in, name + strlen(prefix)) : NULL;
}

static bool read_section(const reader *in, Elf_Scn *part, const GElf_Shdr *header) {
    cubin *module = in->module;
    const char *name = elf_section_name(in->elf, part);
    function *owner;
    if ((owner = owner_of(in, name, ".nv.shared."))) {
        /* From sm_90 on, linking adds the driver's own part of each block's shared memory. */
        const bool reserve =
            module->sm >= 90 && !module->relocatable && header->sh_size >= RESERVED_SHARED;
        owner->shared = header->sh_size - (reserve ? RESERVED_SHARED : 0);
        return true;
    }
    if ((owner = owner_of(in, name, ".text."))) /* Older toolkits count barriers in the flags. */
        owner->barriers = MAX(owner->barriers, (header->sh_flags >> 20) & 0x1f);
    const Elf_Data *data = elf_rawdata(part, NULL);
    if (!data || !data->d_buf)
        return true;
    if ((owner = owner_of(in, name, ".nv.info.")) || strcmp(name, ".nv.info") == 0)
        return read_info(in, data, owner);
    if (strcmp(name, ".rela.nv.constant4") == 0)
        read_address_table(in, data, sizeof(Elf64_Rela));
    else if (strcmp(name, ".rel.nv.constant4") == 0)
        read_address_table(in, data, sizeof(Elf64_Rel));
    else if (g_str_has_prefix(name, ".nv_debug_ptx_txt"))
        g_string_append_len(module->ptx, data->d_buf, (gssize)data->d_size);
    else if (strcmp(name, ".nv_debug_info_reg_sass") == 0)
        module->debug = true;
    else if (strcmp(name, ".debug_line") == 0)
        module->has_lines = true;
    return true;
}

static void scan_code(const reader *in, Elf_Scn *part) {
    function *owner = owner_of(in, elf_section_name(in->elf, part), ".text.");
    const Elf_Data *code = owner ? elf_rawdata(part, NULL) : NULL;
    if (!code || !code->d_buf)
        return;
    owner->code_bytes = code->d_size;
    owner->stack_is_final =
        !in->module->relocatable && owner->stack != UNBOUNDED_STACK &&
        has_simple_stack(in->module->sm, code->d_buf, code->d_size, owner->system_calls);
}

cubin *cubin_read(Elf *elf, GError **error) {
    GElf_Ehdr header;
    if (!elf_is_cubin(elf) || !elf_is_whole(elf) || !gelf_getehdr(elf, &header)) {
        refuse(error, "the cubin is truncated or damaged");
        return NULL;
    }
    cubin *module = g_new(cubin, 1);
    *module =
        (cubin){.sm = sm_of(&header),
                .relocatable = header.e_type == ET_REL,
                .functions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, function_free),
                .kernels = g_ptr_array_new(),
                .constants = g_array_new(FALSE, FALSE, sizeof(extent)),
                .address_table = g_hash_table_new(NULL, NULL),
                .ptx = g_string_new(NULL)};
    reader in = {.elf = elf, .module = module};
    GElf_Shdr about;
    for (Elf_Scn *part = NULL; !in.symbols && (part = elf_nextscn(elf, part));)
        if (gelf_getshdr(part, &about) && about.sh_type == SHT_SYMTAB) {
            in.symbols = elf_getdata(part, NULL);
            in.strings = about.sh_link;
        }
    read_symbols(&in);
    for (Elf_Scn *part = NULL; (part = elf_nextscn(elf, part));)
        if (!gelf_getshdr(part, &about) || !read_section(&in, part, &about)) {
            refuse(error, "the cubin's section %s is damaged",
                   printable(elf_section_name(elf, part)));
            cubin_free(module);
            return NULL;
        }
    for (Elf_Scn *part = NULL; (part = elf_nextscn(elf, part));)
        scan_code(&in, part);
    for (size_t i = 0; i < module->ptx->len; i++) /* Its lines end in NUL. */
        if (module->ptx->str[i] == '\0')
            module->ptx->str[i] = '\n';
    return module;
}

void cubin_free(cubin *module) {
    g_hash_table_unref(module->functions);
    g_ptr_array_unref(module->kernels);
    g_array_unref(module->constants);
    g_hash_table_unref(module->address_table);
    g_string_free(module->ptx, TRUE);
    g_free(module);
}
