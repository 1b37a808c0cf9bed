/* Logs the operands of comparisons that fail, while nearmiss asks for that. Otherwise each hook is
 * a test and a jump. */
#include "shim.h"

#include <string.h>
#include <strings.h>

enum operand_kind { BYTES, TEXT };

static bool is_logging(void)
{
    return __builtin_expect(nm_shared && nm_shared->logs_comparisons, 0);
}

/* libc stops at the first difference, so a careless caller gets away with an operand that ends
 * early. A further page is read only where it is sure to be there. */
static uint8_t copy_operand(uint8_t *out, const uint8_t *in, size_t limit, enum operand_kind kind)
{
    size_t size = 0;
    for (; size < NM_MIN(limit, NM_MAX_OPERAND); size++) {
        uintptr_t address = (uintptr_t)(in + size);
        if (size > 0 && address % NM_PAGE_SIZE == 0 && !nm_object_at(address))
            break;
        if (kind == TEXT && in[size] == '\0')
            break;
        out[size] = in[size];
    }
    return (uint8_t)size;
}

static uint64_t hash_operand(uint64_t hash, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    return (hash ^ size) * 0x9e3779b97f4a7c15;
}

static void log_operands(const void *left, size_t left_limit, const void *right, size_t right_limit,
                         enum operand_kind kind)
{
    struct nm_shared_comparison entry;
    entry.left_size = copy_operand(entry.left, left, left_limit, kind);
    entry.right_size = copy_operand(entry.right, right, right_limit, kind);
    uint64_t hash = hash_operand(0, entry.left, entry.left_size);
    hash = hash_operand(hash, entry.right, entry.right_size);

    uint16_t *seen = &nm_shared->comparison_filter[(hash >> 32) % NM_COMPARISON_FILTER_SIZE];
    uint16_t mark = (uint16_t)(hash >> 48) | 1;
    if (*seen == mark)
        return;
    *seen = mark;
    uint32_t index = nm_shared->comparison_count++;
    if (index < NM_MAX_COMPARISONS)
        nm_shared->comparisons[index] = entry;
}

void nm_log_compared_bytes(const void *left, const void *right, size_t size)
{
    log_operands(left, size, right, size, BYTES);
}

static int logged_order(int order, const void *left, const void *right, size_t limit,
                        enum operand_kind kind)
{
    if (order != 0)
        log_operands(left, limit, right, limit, kind);
    return order;
}

static char *logged_search(char *found, const char *text, const char *wanted)
{
    if (!found)
        log_operands(text, SIZE_MAX, wanted, SIZE_MAX, TEXT);
    return found;
}

NM_HOOK int strcmp(const char *left, const char *right)
{
    if (!is_logging())
        return NM_NEXT(strcmp)(left, right);
    return logged_order(NM_NEXT(strcmp)(left, right), left, right, SIZE_MAX, TEXT);
}

NM_HOOK int strcasecmp(const char *left, const char *right)
{
    if (!is_logging())
        return NM_NEXT(strcasecmp)(left, right);
    return logged_order(NM_NEXT(strcasecmp)(left, right), left, right, SIZE_MAX, TEXT);
}

NM_HOOK int strncmp(const char *left, const char *right, size_t size)
{
    if (!is_logging())
        return NM_NEXT(strncmp)(left, right, size);
    return logged_order(NM_NEXT(strncmp)(left, right, size), left, right, size, TEXT);
}

NM_HOOK int strncasecmp(const char *left, const char *right, size_t size)
{
    if (!is_logging())
        return NM_NEXT(strncasecmp)(left, right, size);
    return logged_order(NM_NEXT(strncasecmp)(left, right, size), left, right, size, TEXT);
}

NM_HOOK int memcmp(const void *left, const void *right, size_t size)
{
    if (!is_logging())
        return NM_NEXT(memcmp)(left, right, size);
    return logged_order(NM_NEXT(memcmp)(left, right, size), left, right, size, BYTES);
}

/* What clang makes of a memcmp that is only tested for zero. */
NM_HOOK int bcmp(const void *left, const void *right, size_t size)
{
    if (!is_logging())
        return NM_NEXT(bcmp)(left, right, size);
    return logged_order(NM_NEXT(bcmp)(left, right, size), left, right, size, BYTES);
}

NM_HOOK char *strstr(const char *text, const char *wanted)
{
    if (!is_logging())
        return NM_NEXT(strstr)(text, wanted);
    return logged_search(NM_NEXT(strstr)(text, wanted), text, wanted);
}

NM_HOOK char *strcasestr(const char *text, const char *wanted)
{
    if (!is_logging())
        return NM_NEXT(strcasestr)(text, wanted);
    return logged_search(NM_NEXT(strcasestr)(text, wanted), text, wanted);
}

NM_HOOK void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    void *found = NM_NEXT(memmem)(bytes, size, wanted, wanted_size);
    if (!found && is_logging())
        log_operands(bytes, size, wanted, wanted_size, BYTES);
    return found;
}
