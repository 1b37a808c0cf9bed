#include "store/schema.h"

#include "base/rng.h"
#include "base/text.h"
#include "store/json_text.h"

#include <inttypes.h>

/* The largest that every JSON reader holds exactly. */
#define MOST_COUNT ((UINT64_C(1) << 53) - 1)
#define MOST_SECONDS 1e11

/* The layout of every NM_ARRAY. It is copied in and out, never cast. */
struct list {
    char *items;
    size_t count, capacity;
};

static const struct nm_schema_field bare_text = { .type = NM_SCHEMA_TEXT, .join = NM_JOIN_KEY };
static const struct nm_schema_field bare_exact_text = { .type = NM_SCHEMA_EXACT };
const struct nm_schema nm_schema_text = { sizeof(const char *), &bare_text, 1 };
const struct nm_schema nm_schema_exact_text = { sizeof(const char *), &bare_exact_text, 1 };

static struct list list_at(const void *member)
{
    struct list list;
    memcpy(&list, member, sizeof list);
    return list;
}

static const char *text_at(const void *member)
{
    const char *text = *(const char *const *)member;
    return text == NULL ? "" : text;
}

static json_t *encode_struct(const struct nm_schema *schema, const char *value);

static json_t *encode_exact(const char *text)
{
    struct nm_buffer escaped = { 0 };
    nm_text_escape(&escaped, nm_span_of_text(text));
    json_t *json = json_string(nm_buffer_text(&escaped));
    nm_buffer_free(&escaped);
    return json;
}

static json_t *encode_list(const struct nm_schema *schema, struct list list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, encode_struct(schema, list.items + i * schema->size));
    return array;
}

static json_t *encode(const struct nm_schema_field *field, const void *member)
{
    switch (field->type) {
    case NM_SCHEMA_COUNT:
        return json_integer((json_int_t)NM_MIN(*(const uint64_t *)member, MOST_COUNT));
    case NM_SCHEMA_HASH:
        return json_sprintf("%016" PRIx64, *(const uint64_t *)member);
    case NM_SCHEMA_TIME:
        return json_real(*(const double *)member);
    case NM_SCHEMA_FLAG:
        return json_boolean(*(const bool *)member);
    case NM_SCHEMA_TEXT:
        return nm_json_text(text_at(member));
    case NM_SCHEMA_EXACT:
        return encode_exact(text_at(member));
    case NM_SCHEMA_BYTES:
        return nm_json_hex(*(const struct nm_span *)member);
    case NM_SCHEMA_STRUCT:
        return encode_struct(field->inner, member);
    case NM_SCHEMA_LIST:
        return encode_list(field->inner, list_at(member));
    }
    return json_null();
}

static json_t *encode_struct(const struct nm_schema *schema, const char *value)
{
    if (schema->fields[0].name == NULL)
        return encode(&schema->fields[0], value);
    json_t *object = json_object();
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct nm_schema_field *field = &schema->fields[i];
        json_object_set_new(object, field->name, encode(field, value + field->offset));
    }
    return object;
}

void nm_schema_write(const struct nm_schema *schema, const void *value,
                     enum nm_schema_layout layout, struct nm_buffer *out)
{
    nm_json_append(out, encode_struct(schema, value),
                   layout == NM_SCHEMA_COMPACT ? JSON_COMPACT : JSON_INDENT(2));
}

struct decoder {
    struct nm_arena *arena;
    struct nm_buffer scratch;
    const char *member; /* the last one entered, for the error */
};

static bool decode_struct(struct decoder *decoder, const struct nm_schema *schema,
                          const json_t *json, char *value);

static bool decode_string(struct decoder *decoder, enum nm_schema_type type, const json_t *json,
                          void *member)
{
    if (json != NULL && !json_is_string(json))
        return false;
    struct nm_span text = nm_span_of(json_string_value(json), json_string_length(json));
    if (type == NM_SCHEMA_HASH)
        return json == NULL || nm_span_to_number(text, 16, member);

    size_t bad_at;
    nm_buffer_clear(&decoder->scratch);
    if (type == NM_SCHEMA_TEXT)
        nm_text_printable(&decoder->scratch, text);
    else if (type == NM_SCHEMA_EXACT ? !nm_text_unescape(&decoder->scratch, text, &bad_at)
                                     : !nm_text_unhex(&decoder->scratch, text))
        return false;
    struct nm_span copy = nm_arena_copy(decoder->arena, nm_buffer_span(&decoder->scratch));
    if (type == NM_SCHEMA_BYTES)
        *(struct nm_span *)member = copy;
    else
        *(const char **)member = (const char *)copy.bytes;
    return true;
}

static bool decode_list(struct decoder *decoder, const struct nm_schema *schema, const json_t *json,
                        void *member)
{
    if (json != NULL && !json_is_array(json))
        return false;
    /* The spare item is the NULL that ends a command. */
    struct list list = { .count = json_array_size(json), .capacity = json_array_size(json) + 1 };
    list.items = nm_arena_alloc(decoder->arena, list.capacity, schema->size);
    memcpy(member, &list, sizeof list);
    for (size_t i = 0; i < list.count; i++)
        if (!decode_struct(decoder, schema, json_array_get(json, i), list.items + i * schema->size))
            return false;
    return true;
}

/* Jansson's getters give zero for a member that is missing. */
static bool decode(struct decoder *decoder, const struct nm_schema_field *field, const json_t *json,
                   void *member)
{
    switch (field->type) {
    case NM_SCHEMA_COUNT:
        *(uint64_t *)member = (uint64_t)json_integer_value(json);
        return json == NULL || (json_is_integer(json) && *(uint64_t *)member <= MOST_COUNT);
    case NM_SCHEMA_TIME: {
        double seconds = *(double *)member = json_number_value(json);
        return json == NULL || (json_is_number(json) && seconds >= 0 && seconds <= MOST_SECONDS);
    }
    case NM_SCHEMA_FLAG:
        *(bool *)member = json_is_true(json);
        return json == NULL || json_is_boolean(json);
    case NM_SCHEMA_STRUCT:
        return decode_struct(decoder, field->inner, json, member);
    case NM_SCHEMA_LIST:
        return decode_list(decoder, field->inner, json, member);
    default:
        return decode_string(decoder, field->type, json, member);
    }
}

static bool decode_struct(struct decoder *decoder, const struct nm_schema *schema,
                          const json_t *json, char *value)
{
    if (schema->fields[0].name == NULL)
        return decode(decoder, &schema->fields[0], json, value);
    if (json != NULL && !json_is_object(json))
        return false;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct nm_schema_field *field = &schema->fields[i];
        decoder->member = field->name;
        if (!decode(decoder, field, json_object_get(json, field->name), value + field->offset))
            return false;
    }
    return true;
}

enum nm_status nm_schema_parse(const struct nm_schema *schema, struct nm_span text,
                               struct nm_arena *arena, void *value, struct nm_error *err)
{
    memset(value, 0, schema->size);
    text = nm_span_skip_bom(text);
    if (text.size == 0)
        return nm_fail(err, NM_BAD_INPUT, "it is empty");
    json_error_t problem;
    json_t *json = json_loadb((const char *)text.bytes, text.size, 0, &problem);
    if (json == NULL)
        return nm_fail(err, NM_BAD_INPUT, "line %d: %s", problem.line, problem.text);
    struct decoder decoder = { .arena = arena };
    bool sound = decode_struct(&decoder, schema, json, value);
    json_decref(json);
    nm_buffer_free(&decoder.scratch);
    if (sound)
        return NM_OK;
    if (decoder.member == NULL)
        return nm_fail(err, NM_BAD_INPUT, "not a JSON object");
    return nm_fail(err, NM_BAD_INPUT, "a value of the wrong kind at \"%s\"", decoder.member);
}

enum nm_status nm_schema_load(const struct nm_schema *schema, const struct nm_disk *disk,
                              const char *name, struct nm_arena *arena, void *value,
                              struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    int errnum = nm_disk_read(disk, name, &text);
    enum nm_status status = errnum == 0
                                ? nm_schema_parse(schema, nm_buffer_span(&text), arena, value, err)
                                : nm_fail(err, NM_BAD_INPUT, "%s", strerror(errnum));
    nm_buffer_free(&text);
    if (status != NM_OK)
        nm_error_prefix(err, "%s/%s", disk->path, name);
    return status;
}

enum nm_status nm_schema_save(const struct nm_schema *schema, const void *value,
                              enum nm_schema_layout layout, const struct nm_disk *disk,
                              const char *name, struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    nm_schema_write(schema, value, layout, &text);
    enum nm_status status = nm_disk_replace(disk, name, nm_buffer_span(&text), err);
    nm_buffer_free(&text);
    return status;
}

static uint64_t key_of(const struct nm_schema_field *list_field, const char *item)
{
    uint64_t key = nm_span_hash(nm_span_of_text(list_field->name), 0);
    for (size_t i = 0; i < list_field->inner->field_count; i++) {
        const struct nm_schema_field *field = &list_field->inner->fields[i];
        if (field->join == NM_JOIN_KEY)
            key = nm_span_hash(nm_span_of_text(text_at(item + field->offset)), nm_scramble(key));
    }
    return key;
}

static void join_lists(const struct nm_schema_field *field, struct nm_schema_joiner *joiner,
                       void *member, struct list later)
{
    size_t size = field->inner->size;
    struct list total = list_at(member);
    for (size_t i = 0; i < later.count; i++) {
        const char *item = later.items + i * size;
        uint64_t *place = nm_map_at(&joiner->places, key_of(field, item));
        if (*place != 0 && *place <= total.count) {
            nm_schema_join(field->inner, joiner, total.items + (*place - 1) * size, item);
            continue;
        }
        total.items = nm_arena_grow(joiner->arena, total.items, total.count, &total.capacity, size);
        memcpy(total.items + total.count * size, item, size);
        *place = ++total.count;
    }
    memcpy(member, &total, sizeof total);
}

static void join(const struct nm_schema_field *field, struct nm_schema_joiner *joiner, void *total,
                 const void *later)
{
    if (field->type == NM_SCHEMA_COUNT) {
        uint64_t a = *(uint64_t *)total, b = *(const uint64_t *)later;
        *(uint64_t *)total = field->join == NM_JOIN_SUM ? NM_MIN(a + b, MOST_COUNT) : NM_MAX(a, b);
    } else if (field->type == NM_SCHEMA_FLAG) {
        *(bool *)total = *(const bool *)later || (field->join == NM_JOIN_SUM && *(bool *)total);
    } else if (field->type == NM_SCHEMA_TEXT) {
        *(const char **)total = *text_at(later) != '\0' ? text_at(later) : text_at(total);
    } else if (field->type == NM_SCHEMA_LIST) {
        join_lists(field, joiner, total, list_at(later));
    }
}

void nm_schema_join(const struct nm_schema *schema, struct nm_schema_joiner *joiner, void *total,
                    const void *later)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct nm_schema_field *field = &schema->fields[i];
        if (field->join != NM_JOIN_NONE && field->join != NM_JOIN_KEY)
            join(field, joiner, (char *)total + field->offset, (const char *)later + field->offset);
    }
}
