#include "protocol/model.h"

const struct nm_type nm_stray_type = { .kind = NM_BYTES, .fixed_bits = SIZE_MAX };

const char *nm_type_label(const struct nm_type *type)
{
    if (type->field != NULL)
        return type->field->text;
    return type->type_name != NULL ? type->type_name->text : "";
}

uint64_t nm_type_largest(const struct nm_type *type)
{
    unsigned bits = type->bits - type->is_signed;
    return bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
}

uint64_t nm_type_wrap(const struct nm_type *type, uint64_t number)
{
    uint64_t largest = nm_type_largest(type);
    bool negative = type->is_signed && (number & (largest + 1)) != 0;
    return negative ? number | ~largest : number & largest;
}

bool nm_is_word_byte(uint8_t byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10 || byte == '-' ||
           byte == '_';
}

size_t nm_index_bucket(struct nm_span bytes)
{
    enum { TELLING_BYTES = 8 };
    uint32_t hash = 0;
    for (size_t i = 0; i < bytes.size && i < TELLING_BYTES && nm_is_word_byte(bytes.bytes[i]); i++)
        hash = (hash + (bytes.bytes[i] | 0x20U)) * 0x9e3779b1U;
    return (hash >> 24) % NM_INDEX_BUCKETS;
}

static bool pattern_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *retry = NULL;
    while (*name != '\0') {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == '?' || pattern[*pattern == '\\'] == *name) {
            pattern += *pattern == '\\' ? 2 : 1;
            name++;
        } else if (after_star != NULL) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool nm_patterns_match(const struct nm_patterns *patterns, const char *class_name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches(patterns->items[i], class_name))
            return true;
    return false;
}

const struct nm_message *nm_protocol_message(const struct nm_protocol *protocol, const char *name)
{
    for (size_t i = 0; i <= protocol->message_count; i++)
        if (strcmp(protocol->messages[i].name, name) == 0)
            return &protocol->messages[i];
    return NULL;
}

const struct nm_param *nm_protocol_param(const struct nm_protocol *protocol, const char *name)
{
    for (size_t i = 0; i < protocol->params.count; i++)
        if (strcmp(protocol->params.items[i].name, name) == 0)
            return &protocol->params.items[i];
    return NULL;
}

const struct nm_replies *nm_replies_next(const struct nm_protocol *protocol, size_t state,
                                         const struct nm_message *message,
                                         const struct nm_replies *after)
{
    if (after == &protocol->replies)
        return NULL;
    const struct nm_replies *special = protocol->special_replies.items;
    size_t index = message != NULL ? message->index : protocol->message_count + 1;
    for (size_t i = after != NULL ? (size_t)(after - special) : protocol->special_replies.count;
         i-- > 0;)
        if (special[i].messages[index] && (special[i].states == NULL || special[i].states[state]))
            return &special[i];
    return &protocol->replies;
}

const struct nm_replies *nm_replies_layout(const struct nm_protocol *protocol, size_t state,
                                           const struct nm_message *message)
{
    const struct nm_replies *replies = NULL;
    do
        replies = nm_replies_next(protocol, state, message, replies);
    while (replies->type == NULL);
    return replies;
}
