#include "selects.h"

#include "machine.h"

/* A shorter chain costs no more than a load would. ptxas makes none for elements under 4 bytes,
 * which tells its chains from a hand-written `i == k ? a[i] : x`, whose stride is 1. */
enum { SHORTEST_CHAIN = 4, SMALLEST_STRIDE = 4, SHOWN_INSTRUCTIONS = 8 };

/* The compares of one register's value with constants, in straight-line code. */
typedef struct {
    unsigned count, first; /* `first` is an instruction's index */
    int64_t lowest, highest;
    uint32_t stride; /* the greatest common divisor of their differences */
    const site *site;
} compare_run;

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    while (b) {
        const uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The register that `step` tests for equality with `constant`, or NO_REGISTER. */
static unsigned compared_register(const instruction *step, int32_t *constant) {
    if (!word_in(step->opcode, "ISETP UISETP") || word_in("EX", step->modifiers) ||
        !(word_in("EQ", step->modifiers) || word_in("NE", step->modifiers)))
        return NO_REGISTER;
    const operand *left = &step->operands[2], *right = &step->operands[3];
    *constant = right->negated ? (int32_t)(0U - right->number) : (int32_t)right->number;
    if (right->kind == OPERAND_NUMBER)
        return left->reg;
    const bool both_registers = left->kind == OPERAND_REGISTER && right->kind == OPERAND_REGISTER;
    return both_registers && (!left->reg || !right->reg) ? left->reg | right->reg : NO_REGISTER;
}

static void extend(compare_run *run, unsigned index, const instruction *step, int32_t constant) {
    if (run->count++ == 0)
        *run = (compare_run){1, index, constant, constant, 0, step->site};
    run->stride = common_divisor(run->stride, (uint32_t)ABS(constant - run->lowest));
    run->lowest = MIN(run->lowest, constant);
    run->highest = MAX(run->highest, constant);
}

/* The compares of `reg` from `index` on, with the instructions that their results guard. */
static const char *excerpt(const section *code, unsigned index, unsigned reg) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (; index < code->instructions->len && lines->len < SHOWN_INSTRUCTIONS; index++) {
        const instruction *step = section_at(code, index);
        int32_t constant;
        if (!step->text)
            return NULL;
        if (compared_register(step, &constant) == reg || step->guard.reg != NO_REGISTER ||
            word_in(step->opcode, "SEL FSEL USEL"))
            g_ptr_array_add(lines, (char *)step->text);
    }
    return text("%s\n...", joined(lines, "\n"));
}

static void finish(const section *code, compare_run *runs, unsigned reg, GArray *chains) {
    const compare_run run = runs[reg];
    runs[reg].count = 0;
    if (run.count < SHORTEST_CHAIN || run.stride == 0 || run.stride % SMALLEST_STRIDE != 0)
        return;
    const uint64_t elements = (run.highest - run.lowest) / run.stride + 1;
    if (elements < SHORTEST_CHAIN || elements > 2ULL * run.count) /* as a switch's cases may be */
        return;
    const select_chain found = {run.count, elements * run.stride, run.site,
                                excerpt(code, run.first, reg)};
    g_array_append_val(chains, found);
}

void find_select_chains(const section *code, unsigned routine, GArray *chains) {
    compare_run runs[REGISTER_LIMIT] = {{0}};
    bool any = false;
    for (unsigned i = 0; i < code->instructions->len; i++) {
        const instruction *step = section_at(code, i);
        if (step->routine != routine)
            continue;
        if (any && (step->labelled || word_in(step->opcode, "BRA BRX CALL RET"))) {
            for (unsigned reg = 0; reg < REGISTER_LIMIT; reg++)
                finish(code, runs, reg, chains);
            any = false;
        }
        int32_t constant;
        const unsigned compared = compared_register(step, &constant);
        if (compared != NO_REGISTER) {
            extend(&runs[compared], i, step, constant);
            any = true;
        } else if (any && step->operands[0].kind == OPERAND_REGISTER && destination_count(step)) {
            for (unsigned k = 0; k < result_registers(step); k++)
                finish(code, runs, step->operands[0].reg + k, chains);
        }
    }
}
