#include "machine.h"

#include <string.h>

enum { PARAMETER_BANK = 0, ADDRESS_BANK = 4, WARP_SHIFT = 5, TABLE_OF_AND = 0xc0 };

static value unknown(unsigned varies) {
    return (value){.variable = true, .varies = varies};
}

static value number(uint32_t amount) {
    return (value){.offset = amount};
}

static bool is_number(value it) {
    return it.base == BASE_ZERO && !it.variable && !it.window;
}

static bool is_address(value it) {
    return it.base == BASE_FRAME || it.base == BASE_SYMBOL;
}

static value symbol_address(const char *name) {
    return (value){.base = BASE_SYMBOL, .symbol = intern(name)};
}

/* `it` as a term of a sum, which keeps only addresses and numbers apart. */
static value as_term(value it) {
    if (it.base != BASE_PARAMETER)
        return it;
    return (value){.arguments = it.arguments, .variable = true, .varies = it.varies};
}

static value add(value a, value b) {
    if (is_number(a) && a.offset == 0 && !a.varies)
        return b;
    if (is_number(b) && b.offset == 0 && !b.varies)
        return a;
    if (!is_address(a) && is_address(b)) {
        const value other = a;
        a = b;
        b = other;
    }
    a = as_term(a);
    b = as_term(b);
    if (!is_address(a)) {
        const bool one_is_x = a.base == BASE_THREAD_X
                                  ? !(b.varies & VARIES_WITH_LANE)
                                  : b.base == BASE_THREAD_X && !(a.varies & VARIES_WITH_LANE);
        a.base = one_is_x && !a.shift && !b.shift ? BASE_THREAD_X : BASE_ZERO;
        a.shift = 0;
    }
    a.window = (int8_t)CLAMP(a.window + b.window, -1, 1);
    a.offset += b.offset;
    a.arguments |= b.arguments;
    a.variable |= b.variable || is_address(b);
    a.varies |= b.varies;
    return a;
}

static value negate(value it) {
    if (it.base != BASE_ZERO || it.variable)
        return unknown(it.varies);
    return (value){.offset = 0U - it.offset, .window = (int8_t)-it.window};
}

/* `it`, which is threadIdx.x, shifted by `left` bits. Shifting out the lane leaves the warp's
 * number. */
static value shift_thread(value it, int left) {
    const int shift = it.shift + left;
    if (shift <= -WARP_SHIFT)
        return unknown(0);
    if (shift > 32 - WARP_SHIFT)
        return unknown(it.varies);
    return (value){
        .base = BASE_THREAD_X, .variable = true, .varies = it.varies, .shift = (int8_t)shift};
}

/* Whether `it` & `mask` clears the lane from threadIdx.x, as threadIdx.x / 32 * 8 compiles to. */
static bool masks_lane(value it, value mask) {
    const uint32_t lane = (1U << WARP_SHIFT) - 1;
    return it.base == BASE_THREAD_X && is_number(mask) &&
           !(mask.offset & (it.shift < 0 ? lane >> -it.shift : lane << it.shift));
}

/* Drops the constant part of a scaled index, so that a[i - 1] still points into a. */
static value multiply(value a, value b) {
    if ((is_number(a) && is_number(b)) || (is_number(a) && !a.offset) ||
        (is_number(b) && !b.offset))
        return number(a.offset * b.offset);
    if (is_number(b) && b.offset == 1)
        return a;
    if (is_number(a) && a.offset == 1)
        return b;
    if (a.base == BASE_THREAD_X && is_number(b) && (b.offset & (b.offset - 1)) == 0)
        return shift_thread(a, g_bit_nth_lsf(b.offset, -1));
    return unknown(a.varies | b.varies);
}

bool value_merge(value *into, value other) {
    const value old = *into;
    if (old.base == other.base && old.symbol == other.symbol && old.routine == other.routine &&
        old.shift == other.shift) {
        into->variable |= other.variable || old.offset != other.offset;
        into->window = MAX(old.window, other.window);
        into->variable |= old.base == BASE_ZERO && old.window != other.window;
    } else if (other.base == BASE_FRAME && old.base != BASE_FRAME) {
        *into = other;
    } else if (old.base != BASE_FRAME) {
        *into = unknown(0);
    }
    into->arguments = old.arguments | other.arguments;
    into->varies = old.varies | other.varies;
    return into->base != old.base || into->variable != old.variable || into->window != old.window ||
           into->arguments != old.arguments || into->varies != old.varies;
}

int argument_at(const function *kernel, uint32_t offset) {
    offset -= kernel->parameter_base;
    for (unsigned i = 0; offset < kernel->parameter_bytes && i < kernel->parameters->len; i++) {
        const extent *parameter = &g_array_index(kernel->parameters, extent, i);
        if (offset - parameter->offset < parameter->bytes)
            return (int)i;
    }
    return -1;
}

static bool is_guarded(const instruction *step) {
    return step->guard.kind == OPERAND_PREDICATE && step->guard.reg != NO_REGISTER;
}

/* Opposite guards differ in the lowest bit alone. */
static uint64_t guard_of(const machine *cpu, const instruction *step) {
    return cpu->last_write[step->guard.reg] * 2 + step->guard.negated;
}

void machine_forget_guards(machine *cpu) {
    for (unsigned i = 0; i < FIRST_UNIFORM; i++)
        cpu->last_write[i] = ++cpu->writes;
}

value machine_register(const machine *cpu, const instruction *step, unsigned reg) {
    if (reg == NO_REGISTER)
        return number(0);
    if (reg == STACK_POINTER)
        return (value){.base = BASE_FRAME, .routine = step->routine};
    if (is_guarded(step) && cpu->guarded[reg].guard == guard_of(cpu, step))
        return cpu->guarded[reg].written;
    return cpu->registers[reg];
}

value machine_address(const machine *cpu, const instruction *step, const operand *place) {
    value sum =
        add(machine_register(cpu, step, place->reg), machine_register(cpu, step, place->second));
    if (place->symbol)
        sum = add(sum, symbol_address(place->symbol));
    /* A negative offset from a run-time address is taken to stay within the same variable. */
    return sum.variable && (int32_t)place->number < 0 ? sum : add(sum, number(place->number));
}

static value constant_word(const machine *cpu, uint32_t bank, value address) {
    const int argument = bank == PARAMETER_BANK ? argument_at(cpu->owner, address.offset) : -1;
    if (argument >= 0) {
        const extent *parameter = &g_array_index(cpu->owner->parameters, extent, argument);
        const bool may_point = parameter->bytes >= 8 && argument < TRACKED_ARGUMENTS;
        return (value){.base = BASE_PARAMETER,
                       .offset = address.offset,
                       .arguments = may_point ? 1ULL << argument : 0,
                       .variable = address.variable,
                       .varies = address.varies};
    }
    if (!is_number(address))
        return unknown(address.varies);
    if (bank == PARAMETER_BANK && address.offset == (cpu->module->sm >= 100 ? 0x2f8 : 0x20))
        return (value){.window = 1};
    const char *symbol =
        g_hash_table_lookup(cpu->module->address_table, GUINT_TO_POINTER(address.offset));
    return bank == ADDRESS_BANK && symbol ? symbol_address(symbol) : unknown(0);
}

static value named_value(const char *name) {
    if (!g_str_has_prefix(name, "SR_"))
        return symbol_address(name);
    if (strcmp(name, "SR_TID.X") == 0)
        return (value){.base = BASE_THREAD_X, .variable = true, .varies = VARIES_WITH_LANE};
    if (g_str_has_prefix(name, "SR_TID."))
        return unknown(g_str_has_suffix(name, "Y") ? VARIES_WITH_Y : VARIES_WITH_Z);
    return unknown(strstr(name, "_TID") || strstr(name, "LANE") || strstr(name, "MASK")
                       ? VARIES_WITH_LANE
                       : 0);
}

value machine_read(const machine *cpu, const instruction *step, const operand *source) {
    value read;
    switch (source->kind) {
    case OPERAND_PREDICATE:
    case OPERAND_REGISTER:
        read = machine_register(cpu, step, source->reg);
        break;
    case OPERAND_NUMBER:
        read = number(source->number);
        break;
    case OPERAND_SYMBOL:
        return named_value(source->symbol);
    case OPERAND_CONSTANT:
        read = constant_word(cpu, source->bank, machine_address(cpu, step, source));
        break;
    case OPERAND_MEMORY:
        return unknown(machine_address(cpu, step, source).varies);
    default:
        return unknown(0);
    }
    return source->negated ? negate(read) : read;
}

unsigned destination_count(const instruction *step) {
    if (word_in(step->opcode, "BRA BRX BRXU JMP JMX CALL RET EXIT BAR WARPSYNC NANOSLEEP BREAK"))
        return 0;
    const operand *operands = step->operands;
    unsigned count = 0;
    while (count < 2 && operands[count].kind == OPERAND_PREDICATE)
        count++;
    if (count == 2 || operands[count].kind != OPERAND_REGISTER || strcmp(step->opcode, "FCHK") == 0)
        return count;
    count++;
    while (count + 1 < step->operand_count && operands[count].kind == OPERAND_PREDICATE)
        count++; /* carries */
    return count;
}

unsigned access_bytes(const instruction *step) {
    const char *modifiers = step->modifiers;
    return word_in("256", modifiers)                                ? 32
           : word_in("128", modifiers)                              ? 16
           : word_in("64", modifiers)                               ? 8
           : word_in("U16", modifiers) || word_in("S16", modifiers) ? 2
           : word_in("U8", modifiers) || word_in("S8", modifiers)   ? 1
                                                                    : 4;
}

unsigned result_registers(const instruction *step) {
    const bool pair = word_in("WIDE", step->modifiers) ||
                      g_str_has_prefix(step->modifiers, "F64") ||
                      word_in(step->opcode, "DADD DMUL DFMA LEPC") ||
                      (strcmp(step->opcode, "CS2R") == 0 && !word_in("32", step->modifiers));
    return pair ? 2 : MAX(access_bytes(step) / 4, 1);
}

bool stores_globally(const instruction *step) {
    return word_in(step->opcode, "STG ST ATOMG ATOM RED REDG");
}

/* The first register of the result, from the sources `in`. `fallback` is true of any result. */
static value compute(const instruction *step, const value *in, value fallback) {
    const char *opcode = step->opcode;
    const char *modifiers = step->modifiers;
    if (word_in(opcode, "MOV UMOV R2UR S2R LDC ULDC LDCU"))
        return in[0];
    if (word_in(opcode, "SHF") && is_number(in[1]) && in[1].offset < 32) {
        const bool is_high = word_in("HI", modifiers);
        if (*modifiers == 'R' && is_high && in[2].base == BASE_THREAD_X)
            return shift_thread(in[2], -(int)in[1].offset);
        if (*modifiers == 'L' && !is_high && in[0].base == BASE_THREAD_X)
            return shift_thread(in[0], (int)in[1].offset);
    }
    if (word_in(opcode, "LOP3") && in[3].offset == TABLE_OF_AND && masks_lane(in[0], in[1]))
        return unknown(0);
    if (word_in(opcode, "LEA") && word_in("HI", modifiers) && in[1].base == BASE_THREAD_X &&
        !in[0].varies)
        return add(unknown(0), in[1]); /* the rounding in a signed division */
    if (word_in("X", modifiers) || word_in("HI", modifiers))
        return fallback;
    if (word_in(opcode, "IADD3 UIADD3"))
        return add(add(in[0], in[1]), in[2]);
    if (word_in(opcode, "IADD UIADD VIADD"))
        return add(in[0], in[1]);
    if (word_in(opcode, "IMAD UIMAD"))
        return add(multiply(in[0], in[1]), in[2]);
    if (word_in(opcode, "LEA ULEA"))
        return add(multiply(in[0], number(1U << (in[2].offset % 32))), in[1]);
    if (word_in(opcode, "SEL USEL")) {
        value either = in[0];
        value_merge(&either, in[1]);
        either.varies = fallback.varies;
        return either;
    }
    if (word_in(opcode, "LOP3 ULOP3")) { /* On an address, it aligns or adds. */
        value sum = number(0);
        for (unsigned i = 0; i < 3; i++)
            if (!is_number(in[i]))
                sum = add(sum, in[i]);
        fallback.arguments = sum.arguments;
        return sum.base == BASE_FRAME ? sum : fallback;
    }
    if (word_in(opcode, "VOTE VOTEU REDUX") ||
        (word_in(opcode, "SHFL") && word_in("IDX", modifiers) && !in[1].varies))
        return unknown(0);
    return word_in(opcode, "ATOM ATOMG ATOMS") ? unknown(VARIES_WITH_LANE) : fallback;
}

value machine_result(const machine *cpu, const instruction *step) {
    value in[MAX_OPERANDS] = {{0}};
    value fallback = unknown(0);
    for (unsigned i = destination_count(step), k = 0; i < step->operand_count; i++, k++) {
        in[k] = machine_read(cpu, step, &step->operands[i]);
        fallback.varies |= in[k].varies;
    }
    return compute(step, in, fallback);
}

static void write_register(machine *cpu, const instruction *step, unsigned reg, value result) {
    if (reg < FIRST_GENERAL && reg >= FIRST_UNIFORM_PREDICATE)
        result.varies = 0;
    const uint64_t earlier = cpu->guarded[reg].guard;
    cpu->guarded[reg].guard = is_guarded(step) ? guard_of(cpu, step) : 0;
    if (is_guarded(step)) {
        if (earlier == (cpu->guarded[reg].guard ^ 1))
            cpu->registers[reg] = cpu->guarded[reg].written;
        value_merge(&cpu->registers[reg], result);
        cpu->registers[reg].varies |= cpu->registers[step->guard.reg].varies;
        cpu->guarded[reg].written = result;
    } else {
        cpu->registers[reg] = result;
    }
    if (reg < FIRST_UNIFORM)
        cpu->last_write[reg] = ++cpu->writes;
}

void machine_execute(machine *cpu, const instruction *step) {
    cpu->has_stored |= stores_globally(step);
    const unsigned destinations = destination_count(step);
    if (destinations == 0)
        return;
    const value first = machine_result(cpu, step);
    const value fallback = unknown(first.varies);
    for (unsigned i = 0; i < destinations; i++) {
        const operand *destination = &step->operands[i];
        const bool predicate = destination->kind == OPERAND_PREDICATE;
        const unsigned width = !destination->reg ? 0 : predicate ? 1 : result_registers(step);
        for (unsigned k = 0; k < width; k++) {
            value part = predicate || k > 0 ? fallback : first;
            if (k > 0 && first.base == BASE_PARAMETER)
                part = constant_word(cpu, PARAMETER_BANK,
                                     (value){.offset = first.offset + 4 * k,
                                             .variable = first.variable,
                                             .varies = first.varies});
            write_register(cpu, step, destination->reg + k, part);
        }
    }
}
