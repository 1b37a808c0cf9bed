#include "heap/tail_calls_x86_64.h"

#include <string.h>

enum { CALL = 0xe8, CALL_SIZE = 5, LONGEST_STUB = 8 };

/* "jmp *slot", perhaps after endbr64 and a prefix. */
static bool is_import_stub(const char *code)
{
    code += nm_starts_with(code, "\xf3\x0f\x1e\xfa") ? 4 : 0;
    code += nm_starts_with(code, "\xf2");
    return nm_starts_with(code, "\xff\x25");
}

uintptr_t nm_direct_callee(const struct nm_object *object, uintptr_t return_address)
{
    const uint8_t *call = (const uint8_t *)return_address - CALL_SIZE;
    if ((uintptr_t)call < object->code || return_address > object->code_end || call[0] != CALL)
        return 0;
    int32_t distance;
    memcpy(&distance, call + 1, sizeof distance);
    uintptr_t callee = return_address + (uintptr_t)(intptr_t)distance;
    bool is_inside = callee >= object->code && callee < object->code_end - LONGEST_STUB;
    return is_inside && !is_import_stub((const char *)callee) ? callee : 0;
}
