#include "ptx.h"

#include <stdlib.h>
#include <string.h>

static const char separators[] = " \t,;()[]{}+";

static void entry_free(void *data) {
    ptx_entry *entry = data;
    g_array_unref(entry->slots);
    g_array_unref(entry->calls);
    g_ptr_array_unref(entry->uses);
    g_free(entry);
}

static ptx_entry *declare(GHashTable *ptx, const char *name, size_t length) {
    const char *symbol = text_take(g_strndup(name, length));
    ptx_entry *entry = g_hash_table_lookup(ptx, symbol);
    if (!entry) {
        entry = g_new(ptx_entry, 1);
        *entry = (ptx_entry){.symbol = symbol,
                             .slots = g_array_new(FALSE, FALSE, sizeof(ptx_slot)),
                             .calls = g_array_new(FALSE, FALSE, sizeof(ptx_call)),
                             .uses = g_ptr_array_new()};
        g_hash_table_insert(ptx, (char *)symbol, entry);
    }
    return entry;
}

/* What follows ".entry" or ".func": perhaps "(.param RESULT)", then the name. */
static ptx_entry *read_function(GHashTable *ptx, const char *rest) {
    rest += strspn(rest, " \t");
    if (*rest == '(')
        rest += strcspn(rest, ")");
    rest += strspn(rest, separators);
    return declare(ptx, rest, strcspn(rest, separators));
}

/* ".shared .align 4 .b8 NAME[SIZE];", where a scalar has no size and dynamic memory an empty one */
static void read_shared(GHashTable *ptx, const char *line) {
    const char *type = strrchr(line, '.');
    const char *name = type + strcspn(type, " \t");
    name += strspn(name, " \t");
    const size_t length = strcspn(name, separators);
    ptx_entry *variable = declare(ptx, name, length);
    const uint32_t element = strtoul(type + strcspn(type, "123456789"), NULL, 10) / 8;
    variable->kind = g_str_has_prefix(name + length, "[]") ? PTX_DYNAMIC_SHARED : PTX_SHARED;
    variable->bytes = element * (name[length] == '[' ? strtoul(name + length + 1, NULL, 10) : 1);
}

/* The state within one function's body. */
typedef struct {
    GHashTable *ptx;
    ptx_entry *owner;
    GHashTable *pointers; /* register -> the slots that it may point into, as bits */
    uint64_t passed;      /* the slots among the arguments of the next call */
    bool in_call;         /* A call spans lines, and this one has not named its callee yet. */
} body_reader;

static uint64_t slot_bit(ptx_entry *owner, uint32_t offset) {
    unsigned index = 0;
    while (index < owner->slots->len &&
           g_array_index(owner->slots, ptx_slot, index).offset != offset)
        index++;
    if (index == owner->slots->len)
        g_array_append_vals(owner->slots, &(ptx_slot){.offset = offset}, 1);
    return index < TRACKED_SLOTS ? 1ULL << index : 0;
}

static uint64_t slots_of(const body_reader *in, const char *word) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(in->pointers, word));
}

/* One pass in the order of the text is enough, as the compiler gives most registers one value. */
static void follow_pointers(body_reader *in, char **words, unsigned count) {
    const char *opcode = words[0];
    uint64_t sources = 0;
    for (unsigned i = 2; i < count; i++)
        sources |= slots_of(in, words[i]);
    if (count == 4 && g_str_has_prefix(opcode, "add.") && word_in(words[2], "%SP %SPL"))
        sources = slot_bit(in->owner, strtoul(words[3], NULL, 10));
    else if (count == 4 && g_str_has_prefix(opcode, "sub.") && slots_of(in, words[3]))
        return; /* a distance between two addresses */
    if (!sources || word_in(text_take(g_strndup(opcode, strcspn(opcode, "."))), "ld setp atom"))
        return;
    if (g_str_has_prefix(opcode, "st.param")) {
        in->passed |= sources;
    } else if (g_str_has_prefix(opcode, "st.")) {
        for (unsigned i = 0; i < MIN(in->owner->slots->len, TRACKED_SLOTS); i++)
            g_array_index(in->owner->slots, ptx_slot, i).stored |= sources >> i & 1;
    } else {
        g_hash_table_insert(in->pointers, words[1],
                            GSIZE_TO_POINTER(sources | slots_of(in, words[1])));
    }
}

/* "call.uni (retval0), CALLEE, (param0);", where the callee may be a register. */
static void follow_call(body_reader *in, const char *word, const ptx_entry *named) {
    if (g_str_has_prefix(word, "call") && (word[4] == '.' || !word[4])) {
        in->in_call = true;
    } else if (in->in_call && (named || *word == '%')) {
        const ptx_call call = {named ? text_take(g_strndup(word, strcspn(word, "$"))) : NULL,
                               in->passed};
        g_array_append_val(in->owner->calls, call);
        in->in_call = false;
        in->passed = 0;
    }
}

static void read_instruction(body_reader *in, char *line) {
    enum { MOST_WORDS = 12 };
    char *words[MOST_WORDS], *position = NULL;
    unsigned count = 0;
    for (char *word = strtok_r(line, separators, &position); word && *word != '/';
         word = strtok_r(NULL, separators, &position)) {
        ptx_entry *used = *word == '%' ? NULL : g_hash_table_lookup(in->ptx, word);
        if (used)
            g_ptr_array_add(in->owner->uses, used);
        follow_call(in, word, used);
        if (*word != '@' && count < MOST_WORDS)
            words[count++] = word;
    }
    if (count > 2 && in->owner->bytes > 0)
        follow_pointers(in, words, count);
}

GHashTable *ptx_read(char *source) {
    GHashTable *ptx = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
    g_autoptr(GHashTable) pointers = g_hash_table_new(g_str_hash, g_str_equal);
    body_reader in = {.ptx = ptx, .pointers = pointers};
    char *position = NULL;
    for (char *line = strtok_r(source, "\r\n", &position); line;
         line = strtok_r(NULL, "\r\n", &position)) {
        line += strspn(line, " \t");
        const char *found;
        if (*line == '/' || g_str_has_prefix(line, ".file"))
            continue;
        if (*line != '.') {
            if (in.owner && *line == '{')
                in.owner->defined = true;
            if (in.owner && in.owner->defined)
                read_instruction(&in, line);
        } else if ((found = strstr(line, ".entry ")) || (found = strstr(line, ".func "))) {
            in = (body_reader){ptx, read_function(ptx, strchr(found, ' ')), pointers, 0, false};
            g_hash_table_remove_all(pointers);
        } else if (strstr(line, ".shared ") && g_str_has_suffix(line, ";")) {
            read_shared(ptx, line);
        } else if (in.owner && strstr(line, "__local_depot") && (found = strchr(line, '['))) {
            in.owner->bytes = strtoul(found + 1, NULL, 10);
        } else if (g_str_has_prefix(line, ".section")) {
            in.owner = NULL;
        }
    }
    return ptx;
}

const ptx_entry *ptx_function(GHashTable *ptx, const char *symbol) {
    const ptx_entry *entry = g_hash_table_lookup(ptx, symbol);
    return entry && entry->kind == PTX_FUNCTION && entry->defined ? entry : NULL;
}

GPtrArray *ptx_shared_variables(const ptx_entry *start) {
    GPtrArray *variables = g_ptr_array_new();
    g_autoptr(GPtrArray) queue = g_ptr_array_copy(start->uses, NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < queue->len; i++) {
        ptx_entry *entry = queue->pdata[i];
        if (!g_hash_table_add(seen, entry))
            continue;
        if (entry->kind == PTX_FUNCTION)
            g_ptr_array_extend(queue, entry->uses, NULL, NULL);
        else
            g_ptr_array_add(variables, entry);
    }
    return variables;
}
