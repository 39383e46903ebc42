#include "routine.h"

#include <string.h>

enum { PRINTF_BUFFER_REGISTER = FIRST_GENERAL + 6, USER_BANK = 3 };

typedef struct {
    const cubin *module;
    GHashTable *routines;
    GPtrArray *here;     /* the routines of the current section */
    bool reducing_angle; /* this basic block has read the table of 2/pi */
} tracer;

static void routine_free(void *data) {
    routine *old = data;
    g_ptr_array_unref(old->subroutines);
    g_array_unref(old->accesses);
    g_array_unref(old->calls);
    g_array_unref(old->divergent_reads);
    g_array_unref(old->select_chains);
    g_array_unref(old->edges);
    g_free(old->pointers);
    g_free(old);
}

/* Strips "$KERNEL$" from a private copy, and "$NUMBER" from a clone. */
const char *symbol_of(const char *label) {
    const char *second = *label == '$' ? strchr(label + 1, '$') : NULL;
    const char *symbol = second ? second + 1 : label;
    return text_take(g_strndup(symbol, strcspn(symbol, "$")));
}

static void add_access(const tracer *trace, const program_point *now, value address,
                       frame_access use) {
    use.offset = address.offset;
    use.site = now->step->site;
    use.sass = now->step->text;
    use.block = address.routine == now->step->routine ? now->block : NO_BLOCK;
    const routine *owner = trace->here->pdata[address.routine];
    g_array_append_val(owner->accesses, use);
}

static void trace_frame_access(const tracer *trace, const program_point *now, value address,
                               const operand *data) {
    const instruction *step = now->step;
    const function *owner = now->cpu->owner;
    frame_access use = {.kind = address.variable ? ACCESS_INDEXED : ACCESS_FIXED,
                        .bytes = access_bytes(step),
                        .is_store = data != NULL,
                        .argument = -1};
    if (g_hash_table_contains(owner->spills, GUINT_TO_POINTER(step->address))) {
        use.kind = ACCESS_SPILL;
    } else if (data && trace->reducing_angle) {
        use.kind = ACCESS_MATHS;
    } else if (data) {
        const value stored = machine_read(now->cpu, step, data);
        use.argument = stored.base == BASE_PARAMETER ? argument_at(owner, stored.offset) : -1;
        if (use.argument >= 0)
            use.argument_offset = stored.offset - owner->parameter_base -
                                  g_array_index(owner->parameters, extent, use.argument).offset;
    }
    add_access(trace, now, address, use);
}

/* The author chose such a load, with __ldcs, __ldlu or inline PTX. */
static bool has_cache_hint(const instruction *step) {
    static const char *const hints[] = {"EF", "EL",     "LU",      "EU",
                                        "NA", "LTC64B", "LTC128B", "LTC256B"};
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
        if (word_in(hints[i], step->modifiers))
            return true;
    return false;
}

static void trace_global_access(pointer_use *use, const program_point *now, value address) {
    const instruction *step = now->step;
    if (stores_globally(step)) {
        use->written |= address.arguments;
        use->may_communicate |= !address.arguments && address.base != BASE_SYMBOL;
    } else if (word_in("CONSTANT", step->modifiers)) {
        use->read_only_path |= address.arguments;
    } else {
        use->read_plainly |= address.arguments;
        if (!now->cpu->has_stored || strcmp(step->opcode, "LDGSTS") == 0 || has_cache_hint(step))
            return;
        for (unsigned i = 0; i < TRACKED_ARGUMENTS; i++)
            if ((address.arguments & ~use->reads_after_store) >> i & 1) {
                use->read_after_store[i] = step->site;
                use->read_sass[i] = step->text;
            }
        use->reads_after_store |= address.arguments;
    }
}

/* An address that is written to memory escapes: the analysis does not follow it from there. */
static void trace_stored_data(const tracer *trace, const program_point *now, const operand *data) {
    const instruction *step = now->step;
    const routine *head = trace->here->pdata[0];
    for (unsigned k = 0; data->reg && k < result_registers(step); k++) {
        const value stored = machine_register(now->cpu, step, data->reg + k);
        if (stored.base == BASE_FRAME && stored.window > 0)
            add_access(trace, now, stored, (frame_access){.kind = ACCESS_STORED, .argument = -1});
        if (head->pointers && step->opcode[2] != 'G')
            head->pointers->escaped |= stored.arguments;
    }
}

static void trace_memory(tracer *trace, const program_point *now, const operand *place) {
    const instruction *step = now->step;
    const routine *head = trace->here->pdata[0];
    const value address = machine_address(now->cpu, step, place);
    const bool has_data = word_in(step->opcode, "ST STL STG STS") && place == step->operands;
    if (has_data)
        trace_stored_data(trace, now, place + 1);
    if (address.base == BASE_FRAME && word_in(step->opcode, "LD ST LDL STL"))
        trace_frame_access(trace, now, address, has_data ? place + 1 : NULL);
    else if (head->pointers && (stores_globally(step) || word_in(step->opcode, "LD LDG LDGSTS")))
        trace_global_access(head->pointers, now, address);
    if (address.symbol && strstr(address.symbol, "__cudart_i2opi"))
        trace->reducing_angle = true;
}

static void trace_constant(routine *current, const program_point *now, const operand *place) {
    const value address = machine_address(now->cpu, now->step, place);
    /* The other banks hold the compiler's own tables. */
    if (!address.varies || (place->bank != 0 && place->bank != USER_BANK))
        return;
    const divergent_read read = {.bank = place->bank,
                                 .offset = address.offset,
                                 .symbol = address.symbol,
                                 .varies = address.varies,
                                 .site = now->step->site,
                                 .sass = now->step->text};
    g_array_append_val(current->divergent_reads, read);
}

static bool passes_register(const program_point *now, unsigned reg) {
    if (now->passed)
        return now->passed->has[reg] && reg != STACK_POINTER;
    if (now->callee && is_system_call(now->callee))
        return reg == PRINTF_BUFFER_REGISTER && strcmp(now->callee, "vprintf") == 0;
    return reg - FIRST_ARGUMENT_REGISTER < ARGUMENT_REGISTERS;
}

static void trace_call(const tracer *trace, routine *current, const program_point *now) {
    const call_site call = {now->callee, now->step->site, now->step->text, now->block};
    g_array_append_val(current->calls, call);
    pointer_use *pointers = current->head->pointers;
    if (pointers && !now->passed)
        pointers->may_communicate |= !now->callee || !word_in(now->callee, "vprintf __assertfail");
    for (unsigned reg = FIRST_UNIFORM; reg < REGISTER_LIMIT; reg++) {
        if (!passes_register(now, reg))
            continue;
        value passed = machine_register(now->cpu, now->step, reg);
        if (now->passed && passed.base == BASE_ZERO && passed.window > 0 && !passed.variable) {
            passed.base = BASE_FRAME; /* A private copy may add the stack pointer itself. */
            passed.routine = now->step->routine;
        }
        if (passed.base == BASE_FRAME && (passed.window > 0 || now->passed))
            add_access(trace, now, passed,
                       (frame_access){.kind = ACCESS_PASSED,
                                      .argument = -1,
                                      .callee = now->callee ? symbol_of(now->callee) : NULL});
        if (pointers && !now->passed)
            pointers->escaped |= passed.arguments;
    }
}

static void trace_stack_pointer(routine *current, const program_point *now) {
    const value moved = machine_result(now->cpu, now->step);
    if (moved.base != BASE_FRAME)
        return;
    if (moved.variable && !current->allocates_on_stack) {
        current->allocates_on_stack = true;
        current->stack_allocation = now->step->site;
        current->stack_allocation_sass = now->step->text;
    } else if (!moved.variable && (int32_t)moved.offset < 0) {
        current->frame = MAX(current->frame, 0U - moved.offset);
    }
}

static void trace_instruction(const program_point *now, void *data) {
    tracer *trace = data;
    const instruction *step = now->step;
    routine *current = trace->here->pdata[step->routine];
    if (!current->entry)
        current->entry = step->site;
    if (step->labelled || word_in(step->opcode, "BRA"))
        trace->reducing_angle = false;
    if (now->is_call)
        trace_call(trace, current, now);
    if (step->operands[0].reg == STACK_POINTER && destination_count(step) > 0)
        trace_stack_pointer(current, now);
    const operand *place = NULL; /* Of a copy's two addresses, the source. */
    for (const operand *it = step->operands; it < step->operands + step->operand_count; it++) {
        if (it->kind == OPERAND_CONSTANT)
            trace_constant(current, now, it);
        else if (it->kind == OPERAND_MEMORY)
            place = it;
    }
    if (place)
        trace_memory(trace, now, place);
    current->uses_shared |= word_in(step->opcode, "LDS STS ATOMS LDSM STSM LDGSTS UTMALDG UBLKCP");
    current->uses_generic |= word_in(step->opcode, "LD ST ATOM");
    if (current->head->pointers)
        current->head->pointers->may_communicate |=
            word_in(step->opcode, "MEMBAR ATOM ATOMG CCTL") ||
            (word_in("STRONG", step->modifiers) && !word_in(step->opcode, "RED REDG"));
}

static void trace_section(const section *code, void *data) {
    tracer *trace = data;
    const function *owner = g_hash_table_lookup(trace->module->functions, code->routines->pdata[0]);
    if (!owner)
        return;
    g_ptr_array_set_size(trace->here, 0);
    for (unsigned i = 0; i < code->routines->len; i++) {
        routine *found = g_new(routine, 1);
        const char *label = intern(code->routines->pdata[i]);
        *found = (routine){.label = label,
                           .symbol = i == 0 && owner->is_kernel ? label : symbol_of(label),
                           .head = i == 0 ? found : trace->here->pdata[0],
                           .subroutines = g_ptr_array_new(),
                           .pointers = i == 0 && owner->is_kernel ? g_new0(pointer_use, 1) : NULL,
                           .accesses = g_array_new(FALSE, FALSE, sizeof(frame_access)),
                           .calls = g_array_new(FALSE, FALSE, sizeof(call_site)),
                           .divergent_reads = g_array_new(FALSE, FALSE, sizeof(divergent_read)),
                           .select_chains = g_array_new(FALSE, FALSE, sizeof(select_chain)),
                           .edges = g_array_new(FALSE, FALSE, sizeof(flow_edge))};
        find_select_chains(code, i, found->select_chains);
        g_ptr_array_add(trace->here, found);
        if (i > 0)
            g_ptr_array_add(found->head->subroutines, found);
        /* The table owns each routine, even one whose label a damaged listing repeats. */
        while (g_hash_table_contains(trace->routines, label))
            label = text("%s'", label);
        g_hash_table_insert(trace->routines, (char *)label, found);
    }
    const routine *head = trace->here->pdata[0];
    flow_follow(code, trace->module, owner, head->edges, trace_instruction, trace);
}

GHashTable *routines_read(char *listing, const cubin *module, GPtrArray *sites, bool keep_sass) {
    g_autoptr(GPtrArray) here = g_ptr_array_new();
    tracer trace = {.module = module,
                    .routines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, routine_free),
                    .here = here};
    sass_read(listing, sites, keep_sass, trace_section, &trace);
    return trace.routines;
}
