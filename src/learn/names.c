#include "learn/names.h"

#include <ctype.h>

enum { LONGEST_NAME = 40 };

const char *nm_name_from(struct nm_arena *arena, struct nm_span words, const char *prefix)
{
    char name[LONGEST_NAME + 1] = "";
    size_t size = 0;
    for (size_t i = 0; i < words.size && size < LONGEST_NAME; i++) {
        if (isalnum(words.bytes[i]))
            name[size++] = (char)tolower(words.bytes[i]);
        else if (size > 0 && name[size - 1] != '_')
            name[size++] = '_';
    }
    if (size > 0 && name[size - 1] == '_')
        name[size - 1] = 0;
    return nm_arena_format(arena, "%s%s", isalpha((uint8_t)name[0]) ? "" : prefix, name);
}

const char *nm_name_declarable(struct nm_arena *arena, const char *name, const char *suffix)
{
    static const char *const own_words[] = {
        "abnf",   "before", "const",   "contains", "else",   "extend", "greeting",
        "in",     "layer",  "matches", "message",  "not",    "param",  "protocol",
        "remove", "reply",  "sent",    "since",    "except", "on",     "captive",
        "final",  "silent", "tls",     "rule",     "states", "type",   "unknown",
    };
    for (size_t i = 0; i < NM_COUNT(own_words); i++)
        if (strcmp(name, own_words[i]) == 0)
            return nm_arena_format(arena, "%s_%s", name, suffix);
    return name;
}

const char *nm_name_take(struct nm_arena *arena, struct nm_map *taken, const char *name)
{
    const char *candidate = name;
    for (size_t n = 2; !nm_map_add(taken, nm_span_hash(nm_span_of_text(candidate), 0)); n++)
        candidate = nm_arena_format(arena, "%s_%zu", name, n);
    return candidate;
}
