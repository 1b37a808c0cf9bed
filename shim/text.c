#include "shim.h"

bool nm_starts_with(const char *text, const char *start)
{
    for (; *start; text++, start++)
        if (*text != *start)
            return false;
    return true;
}

bool nm_same_text(const char *a, const char *b)
{
    return nm_starts_with(a, b) && nm_starts_with(b, a);
}

const char *nm_find_text(const char *text, const char *wanted)
{
    for (; *text; text++)
        if (nm_starts_with(text, wanted))
            return text;
    return NULL;
}

const char *nm_file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

void nm_append(char *buffer, size_t size, const char *text)
{
    size_t at = 0;
    while (at + 1 < size && buffer[at])
        at++;
    while (at + 1 < size && *text)
        buffer[at++] = *text++;
    buffer[at] = '\0';
}

void nm_append_number(char *buffer, size_t size, unsigned long number)
{
    char digits[24];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    nm_append(buffer, size, first);
}

uint64_t nm_take_number(const char **text, unsigned base)
{
    const char *at = *text;
    while (*at == ' ' || *at == '\t')
        at++;
    uint64_t number = 0;
    for (;; at++) {
        if (*at >= '0' && *at <= '9')
            number = number * base + (unsigned)(*at - '0');
        else if (base == 16 && *at >= 'a' && *at <= 'f')
            number = number * base + (unsigned)(*at - 'a' + 10);
        else
            break;
    }
    *text = at;
    return number;
}
