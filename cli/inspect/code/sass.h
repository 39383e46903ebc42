/* Reads the machine code that `nvdisasm -c -gi` lists, one section at a time. */
#ifndef WORKMEM_CLI_SASS_H
#define WORKMEM_CLI_SASS_H

#include "../../text.h"

/* A source line, and the call that it was inlined into. */
typedef struct site {
    const char *file; /* interned */
    unsigned line;
    const struct site *inlined_at;
} site;

/* Every kind of register in one numbering, with room for the widest operand after each kind. */
enum {
    NO_REGISTER = 0, /* also RZ, URZ, PT and UPT, which hold nothing */
    FIRST_PREDICATE = 1,
    FIRST_UNIFORM_PREDICATE = 9,
    FIRST_UNIFORM = 17,
    FIRST_GENERAL = FIRST_UNIFORM + 104,
    STACK_POINTER = FIRST_GENERAL + 1,
    REGISTER_LIMIT = FIRST_GENERAL + 264
};

typedef enum {
    OPERAND_OTHER,
    OPERAND_PREDICATE, /* reg */
    OPERAND_REGISTER,  /* reg */
    OPERAND_NUMBER,    /* number */
    OPERAND_SYMBOL,    /* symbol: a label, a relocation or a special register */
    OPERAND_CONSTANT,  /* c[bank][reg + number + symbol] */
    OPERAND_MEMORY     /* [reg + second + number] */
} operand_kind;

typedef struct {
    operand_kind kind;
    bool negated;
    uint16_t reg, second;
    uint32_t bank, number;
    const char *symbol;
} operand;

enum { MAX_OPERANDS = 8 };

typedef struct {
    uint32_t address;
    const char *opcode;    /* "LDG" */
    const char *modifiers; /* "E.64.CONSTANT" */
    operand guard;
    operand operands[MAX_OPERANDS]; /* Those past the count are OPERAND_OTHER. */
    unsigned operand_count;
    unsigned routine; /* index in the section */
    bool labelled;
    const char *jump_table; /* an indirect branch's labels, with commas between */
    const site *site;       /* NULL without line information */
    const char *text;       /* with its address, interned; NULL unless sass_read kept it */
} instruction;

/* A function, and the private copies of its callees that whole-program compilation appends. */
typedef struct {
    GArray *instructions;
    GPtrArray *routines; /* their symbols; the first names the section */
    GHashTable *labels;  /* label or routine -> index of its instruction + 1 */
    unsigned registers;  /* above every register that an operand covers */
} section;

/* Calls `visit` on each section that has code. Cuts `listing` into the strings that the section
 * points to. Adds the sites to `sites`, which must free them with g_free. */
void sass_read(char *listing, GPtrArray *sites, bool keep_text,
               void (*visit)(const section *, void *), void *data);

static inline const instruction *section_at(const section *code, unsigned index) {
    return &g_array_index(code->instructions, instruction, index);
}

/* The index of the instruction at `label`, or -1. */
int section_find(const section *code, const char *label);

#endif
