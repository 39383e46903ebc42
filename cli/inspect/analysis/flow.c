#include "flow.h"

#include <string.h>

/* What is known on every path that has reached a label so far. */
typedef struct {
    bool changed, has_stored;
    value registers[];
} block_state;

/* A routine of the section. These follow no calling convention: ptxas picks their registers. */
typedef struct {
    register_set reads, writes;
    bool called;
} routine_effect;

typedef struct {
    const section *code;
    machine cpu;
    block_state **blocks; /* by instruction; NULL where there is no label, or no path yet */
    routine_effect *effects;
    unsigned block; /* the current one */
    GArray *edges;  /* NULL until the last pass */
} flow;

static void merge_into(flow *run, int index) {
    if (index < 0)
        return;
    const unsigned registers = run->code->registers;
    block_state *at = run->blocks[index];
    if (!at) {
        at = run->blocks[index] = g_malloc0(sizeof *at + registers * sizeof(value));
        memcpy(at->registers, run->cpu.registers, registers * sizeof(value));
        at->changed = true;
    }
    for (unsigned reg = 0; reg < registers; reg++)
        at->changed |= value_merge(&at->registers[reg], run->cpu.registers[reg]);
    at->changed |= run->cpu.has_stored && !at->has_stored;
    at->has_stored |= run->cpu.has_stored;
}

static void add_edge(const flow *run, int to) {
    if (run->edges && to >= 0)
        g_array_append_vals(run->edges, &(flow_edge){run->block, to}, 1);
}

static void jump(flow *run, int index) {
    add_edge(run, index);
    merge_into(run, index);
}

static const char *label_of(const instruction *step) {
    return step->operand_count ? step->operands[step->operand_count - 1].symbol : NULL;
}

/* ptxas also uses CALL as a plain branch to a label. */
static bool is_call(const instruction *step) {
    return strcmp(step->opcode, "CALL") == 0 && !(label_of(step) && *label_of(step) == '.');
}

/* The first instruction of the routine that `step` calls, if that is in this section; or -1. */
static int local_callee(const section *code, const instruction *step) {
    return is_call(step) ? section_find(code, label_of(step)) : -1;
}

static void note_registers(routine_effect *effect, const instruction *step) {
    const unsigned destinations = destination_count(step);
    for (unsigned i = destinations; i < step->operand_count; i++) {
        const unsigned reg = step->operands[i].reg;
        effect->reads.has[reg] |= !effect->writes.has[reg];
    }
    for (unsigned i = 0; i < destinations; i++) {
        const operand *written = &step->operands[i];
        const unsigned width = written->kind == OPERAND_REGISTER ? result_registers(step) : 1;
        for (unsigned k = 0; written->reg && k < width; k++)
            effect->writes.has[written->reg + k] = true;
    }
}

static void find_effects(flow *run) {
    const section *code = run->code;
    for (unsigned i = 0; i < code->instructions->len; i++) {
        const instruction *step = section_at(code, i);
        if (step->routine > 0)
            note_registers(&run->effects[step->routine], step);
        const int callee = local_callee(code, step);
        if (callee >= 0)
            run->effects[section_at(code, callee)->routine].called = true;
    }
}

static program_point point_at(const flow *run, const instruction *step) {
    program_point now = {
        .cpu = &run->cpu, .step = step, .block = run->block, .is_call = is_call(step)};
    if (!now.is_call)
        return now;
    const operand *last = &step->operands[MAX(step->operand_count, 1) - 1];
    const value target = machine_read(&run->cpu, step, last);
    now.callee = target.variable ? NULL : target.symbol;
    const int callee = local_callee(run->code, step);
    if (callee >= 0 && section_at(run->code, callee)->routine > 0)
        now.passed = &run->effects[section_at(run->code, callee)->routine].reads;
    return now;
}

/* Enters the callee if it is here, and goes on with nothing known of what it overwrites. */
static void call(flow *run, const program_point *now) {
    const int callee = now->passed ? local_callee(run->code, now->step) : -1;
    merge_into(run, callee);
    value *registers = run->cpu.registers;
    value result = {.variable = true};
    if (now->passed) {
        const routine_effect *effect = &run->effects[section_at(run->code, callee)->routine];
        for (unsigned reg = 0; reg < run->code->registers; reg++)
            result.varies |= effect->reads.has[reg] ? registers[reg].varies : 0;
        for (unsigned reg = 0; reg < run->code->registers; reg++)
            if (effect->writes.has[reg])
                registers[reg] = result;
    } else {
        result.varies = registers[FIRST_ARGUMENT_REGISTER].varies;
        for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
            registers[FIRST_ARGUMENT_REGISTER + i] = result;
    }
    machine_forget_guards(&run->cpu);
}

/* Takes the branch of `step`, and says whether the next instruction can follow. */
static bool branch(flow *run, const instruction *step) {
    if (step->jump_table) {
        g_auto(GStrv) labels = g_strsplit(step->jump_table, ",", -1);
        for (char **label = labels; *label; label++)
            jump(run, section_find(run->code, *label));
    } else {
        jump(run, section_find(run->code, label_of(step)));
    }
    return step->guard.reg != NO_REGISTER || step->operand_count > 1 ||
           step->operands[0].kind == OPERAND_PREDICATE || word_in("DIV", step->modifiers);
}

/* From the label at `start` to the next, or to where control leaves. */
static void walk(flow *run, unsigned start, void (*visit)(const program_point *, void *),
                 void *data) {
    const section *code = run->code;
    block_state *from = run->blocks[start];
    from->changed = false;
    run->block = start;
    memcpy(run->cpu.registers, from->registers, code->registers * sizeof(value));
    run->cpu.has_stored = from->has_stored;
    machine_forget_guards(&run->cpu);
    for (unsigned i = start; i < code->instructions->len; i++) {
        const instruction *step = section_at(code, i);
        if (i > start && step->labelled) {
            if (step->routine == section_at(code, start)->routine)
                jump(run, (int)i);
            return;
        }
        const program_point now = point_at(run, step);
        if (visit)
            visit(&now, data);
        if (now.is_call) {
            call(run, &now);
        } else if (word_in(step->opcode, "BRA BRX BRXU JMP JMX CALL RET EXIT")) {
            if (!branch(run, step))
                return;
            add_edge(run, (int)i + 1);
            run->block = i + 1;
        }
        machine_execute(&run->cpu, step);
    }
}

void flow_follow(const section *code, const cubin *module, const function *owner, GArray *edges,
                 void (*visit)(const program_point *, void *), void *data) {
    const unsigned count = code->instructions->len;
    flow run = {.code = code,
                .cpu = {.module = module, .owner = owner},
                .blocks = g_new0(block_state *, count),
                .effects = g_new0(routine_effect, code->routines->len)};
    find_effects(&run);
    for (unsigned reg = 0; reg < REGISTER_LIMIT; reg++)
        run.cpu.registers[reg].variable = true;
    for (unsigned i = 0; i < code->routines->len; i++)
        if (i == 0 || !run.effects[i].called) /* The others are called through pointers. */
            merge_into(&run, section_find(code, code->routines->pdata[i]));

    /* Ends because a block's state changes only as value_merge widens it. */
    for (bool again = true; again;) {
        again = false;
        for (unsigned i = 0; i < count; i++)
            if (run.blocks[i] && run.blocks[i]->changed) {
                walk(&run, i, NULL, NULL);
                again = true;
            }
    }
    run.edges = edges;
    for (unsigned i = 0; i < count; i++)
        if (run.blocks[i])
            walk(&run, i, visit, data);

    for (unsigned i = 0; i < count; i++)
        g_free(run.blocks[i]);
    g_free(run.blocks);
    g_free(run.effects);
}
