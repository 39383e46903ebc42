#include "sass.h"

#include "source.h"

#include <stdlib.h>
#include <string.h>

int section_find(const section *code, const char *label) {
    const unsigned after = label ? GPOINTER_TO_UINT(g_hash_table_lookup(code->labels, label)) : 0;
    return after <= code->instructions->len ? (int)after - 1 : -1;
}

/* Ends `string` at `separator`, and returns what followed it, or NULL. */
static char *cut(char *string, const char *separator) {
    char *at = strstr(string, separator);
    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

static operand_kind parse_register(const char *word, uint16_t *reg) {
    const bool uniform = *word == 'U';
    word += uniform;
    if (*word != 'R' && *word != 'P')
        return OPERAND_OTHER;
    const bool predicate = *word++ == 'P';
    if (g_ascii_isdigit(*word)) {
        const unsigned first = predicate ? (uniform ? FIRST_UNIFORM_PREDICATE : FIRST_PREDICATE)
                                         : (uniform ? FIRST_UNIFORM : FIRST_GENERAL);
        const unsigned long number = strtoul(word, NULL, 10);
        if (number >= (predicate ? 8 : uniform ? 96 : 256))
            return OPERAND_OTHER;
        *reg = first + number;
    } else if (*word != (predicate ? 'T' : 'Z')) {
        return OPERAND_OTHER;
    }
    return predicate ? OPERAND_PREDICATE : OPERAND_REGISTER;
}

/* The name in "`(name)", "32@lo(name)" or "32@lo((name + 0x10))", or NULL. */
static const char *parse_symbol(char *word) {
    char *name = strchr(word, '(');
    if (!name)
        return NULL;
    name += strspn(name, "(");
    name[strcspn(name, " )")] = '\0';
    return name;
}

/* The sum between an address's brackets. */
static void parse_address(char *terms, operand *out) {
    for (char *rest; terms; terms = rest) {
        rest = cut(terms, "+");
        if (strchr(terms, '('))
            out->symbol = parse_symbol(terms);
        else if (parse_register(terms, out->reg ? &out->second : &out->reg) == OPERAND_OTHER)
            out->number += (uint32_t)strtoll(terms, NULL, 16);
    }
}

static operand parse_operand(char *word) {
    operand out = {.negated = *word == '-' || *word == '!' || *word == '~'};
    word += strspn(word, "-!~|");
    char *bracket = strrchr(word, '[');
    if (bracket) {
        out.kind = g_str_has_prefix(word, "c[") ? OPERAND_CONSTANT : OPERAND_MEMORY;
        if (out.kind == OPERAND_CONSTANT) /* A relocated bank is the user's. */
            out.bank = g_ascii_isdigit(word[2]) ? strtoul(word + 2, NULL, 16) : 3;
        parse_address(bracket + 1, &out);
    } else if (g_str_has_prefix(word, "0x")) {
        out.kind = OPERAND_NUMBER;
        out.number = (uint32_t)strtoull(word, NULL, 16);
    } else if (g_str_has_prefix(word, "SR_")) {
        out.kind = OPERAND_SYMBOL;
        out.symbol = word;
    } else if ((out.kind = parse_register(word, &out.reg)) == OPERAND_OTHER) {
        out.symbol = parse_symbol(word);
        out.kind = out.symbol ? OPERAND_SYMBOL : OPERAND_OTHER;
    }
    return out;
}

typedef struct {
    section code;
    GPtrArray *sites;
    const site *current;
    site *open_chain; /* the last site read, if its caller is on the next line */
    bool labelled, keeps_text;
} reader;

/* ADDRESS, then "@!P0 OPCODE.MODIFIERS a, b, c (*NOTE*);" */
static void read_instruction(reader *in, char *line) {
    instruction out = {.address = strtoul(line, NULL, 16),
                       .routine = in->code.routines->len - 1,
                       .labelled = in->labelled,
                       .site = in->current};
    if (!(line = cut(line, "*/")))
        return;
    cut(line, ";");
    if (in->keeps_text)
        out.text = text("%04x  %s", out.address, g_strstrip(line));
    char *note = cut(line, "(*\"");
    if (note && cut(note, "\""))
        out.jump_table = cut(note, "BRANCH_TARGETS ");
    line = g_strchomp(line + strspn(line, " "));
    char *rest = cut(line, " ");
    if (*line == '@' && rest) {
        out.guard = parse_operand(line + 1);
        line = rest + strspn(rest, " ");
        rest = cut(line, " ");
    }
    const char *modifiers = cut(line, ".");
    out.opcode = line;
    out.modifiers = modifiers ? modifiers : "";
    for (char *word = rest; word && out.operand_count < MAX_OPERANDS; word = rest) {
        rest = cut(word, ", ");
        const operand parsed = parse_operand(word);
        in->code.registers = MAX(in->code.registers, MAX(parsed.reg, parsed.second) + 8U);
        out.operands[out.operand_count++] = parsed;
    }
    in->code.registers = MAX(in->code.registers, out.guard.reg + 1U);
    g_array_append_val(in->code.instructions, out);
    in->labelled = false;
}

/* FILE", line N, and perhaps ` inlined at ...`, which the next line repeats. */
static void read_site(reader *in, char *line) {
    const char *number = cut(line, "\", line ");
    if (!number)
        return;
    site *read = g_new0(site, 1);
    g_ptr_array_add(in->sites, read);
    read->file = recorded_path(line);
    read->line = strtoul(number, NULL, 10);
    if (in->open_chain)
        in->open_chain->inlined_at = read;
    else
        in->current = read;
    in->open_chain = strstr(number, " inlined at ") ? read : NULL;
}

static void read_label(reader *in, char *name) {
    g_hash_table_insert(in->code.labels, name, GUINT_TO_POINTER(in->code.instructions->len + 1));
    in->labelled = true;
    if (*name != '.') {
        g_ptr_array_add(in->code.routines, name);
        in->current = NULL;
    }
}

void sass_read(char *listing, GPtrArray *sites, bool keep_text,
               void (*visit)(const section *, void *), void *data) {
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(instruction));
    g_autoptr(GPtrArray) routines = g_ptr_array_new();
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    const reader fresh = {.code = {instructions, routines, labels, FIRST_GENERAL + 32},
                          .sites = sites,
                          .keeps_text = keep_text};
    reader in = fresh;
    for (char *line = listing, *next; line; line = next) {
        /* Not cut(): some strstr measure the whole haystack first. */
        if ((next = strchr(line, '\n')))
            *next++ = '\0';
        char *start = line + strspn(line, " \t");
        if (g_str_has_prefix(start, "/*") && routines->len > 0)
            read_instruction(&in, start + strlen("/*"));
        else if (g_str_has_prefix(start, "//## File \""))
            read_site(&in, start + strlen("//## File \""));
        else if (start == line && g_str_has_suffix(line, ":") && cut(line, ":"))
            read_label(&in, line);
        if (!next || g_str_has_prefix(start, ".section")) {
            if (instructions->len > 0)
                visit(&in.code, data);
            g_array_set_size(instructions, 0);
            g_ptr_array_set_size(routines, 0);
            g_hash_table_remove_all(labels);
            in = fresh;
        }
    }
}
