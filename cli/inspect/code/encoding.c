/* NVIDIA does not document the encoding. These fields agree with `nvdisasm -hex` from sm_70 to
 * sm_121, and a test holds the scan to what the disassembly says. */
#include "encoding.h"

#include <string.h>

enum { OLDEST_KNOWN = 70, NEWEST_KNOWN = 121, INSTRUCTION_BYTES = 16, STACK_REGISTER = 1 };

/* An opcode is the low 12 bits: 9 for the operation, and 3 for the kinds of its operands. */
enum {
    OPERATION = 0x1ff,
    ARITHMETIC_END = 0x080, /* Operations below it write a general register, in bits 16 to 23. */
    CALL_ABSOLUTE = 0x143,
    CALL_RELATIVE = 0x144,
    CALL_TO_LABEL = 0x944,
    MOV_CONSTANT = 0xa02,
    IMAD_CONSTANT = 0x624,
    IADD3_IMMEDIATE = 0x810,
    IADD_IMMEDIATE = 0x835,
    VIADD_IMMEDIATE = 0x836
};

bool has_simple_stack(unsigned sm, const void *code, size_t size, GHashTable *system_calls) {
    if (sm < OLDEST_KNOWN || sm > NEWEST_KNOWN)
        return false;
    /* A recursive routine must push its return address, and its code follows a call. */
    bool may_open_frame = true;
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t low;
        memcpy(&low, (const char *)code + at, sizeof low);
        const unsigned opcode = low & 0xfff, operation = low & OPERATION;
        if (operation == CALL_ABSOLUTE || operation == CALL_RELATIVE) {
            if (opcode != CALL_TO_LABEL &&
                !g_hash_table_contains(system_calls, GSIZE_TO_POINTER(at)))
                return false;
            may_open_frame = false;
        }
        if (operation >= ARITHMETIC_END || (low >> 16 & 0xff) != STACK_REGISTER ||
            (at == 0 && (opcode == MOV_CONSTANT || opcode == IMAD_CONSTANT)))
            continue;
        const bool adds_constant =
            low >> 24 == STACK_REGISTER &&
            (opcode == IADD3_IMMEDIATE || opcode == IADD_IMMEDIATE || opcode == VIADD_IMMEDIATE);
        if (!adds_constant || !may_open_frame)
            return false;
        may_open_frame = false;
    }
    return true;
}
