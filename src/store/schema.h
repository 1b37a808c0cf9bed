/* A struct described by a table, so that one row says how a member is written as JSON, how it is
 * read back, and how two workers' values of it are joined. */
#ifndef NM_STORE_SCHEMA_H
#define NM_STORE_SCHEMA_H

#include "base/map.h"
#include "store/disk.h"

enum nm_schema_type {
    NM_SCHEMA_COUNT,  /* uint64_t, below 2^53 */
    NM_SCHEMA_HASH,   /* uint64_t, as hexadecimal text */
    NM_SCHEMA_TIME,   /* double, in seconds */
    NM_SCHEMA_FLAG,   /* bool */
    NM_SCHEMA_TEXT,   /* const char *, for showing: read back with no control code in it */
    NM_SCHEMA_EXACT,  /* const char *, read back byte for byte */
    NM_SCHEMA_BYTES,  /* struct nm_span */
    NM_SCHEMA_STRUCT, /* of the inner schema */
    NM_SCHEMA_LIST,   /* an NM_ARRAY of the inner schema */
};

enum nm_schema_join {
    NM_JOIN_NONE,
    NM_JOIN_KEY,    /* a text: the items of two lists whose keys agree are one item */
    NM_JOIN_SUM,    /* counts add up, a flag is set if either is, and lists are united */
    NM_JOIN_MOST,   /* the greater count */
    NM_JOIN_LATEST, /* the later flag, or the later text that is not empty */
};

struct nm_schema_field {
    const char *name; /* NULL in the one field of a schema that is a bare value */
    size_t offset;
    enum nm_schema_type type;
    enum nm_schema_join join;
    const struct nm_schema *inner;
};

struct nm_schema {
    size_t size;
    const struct nm_schema_field *fields;
    size_t field_count;
};

#define NM_SCHEMA_FIELD(owner, member, type, join, inner)                                          \
    {                                                                                              \
#member, offsetof(struct owner, member), NM_SCHEMA_##type, NM_JOIN_##join, (inner)         \
    }
#define NM_SCHEMA(owner, fields)                                                                   \
    {                                                                                              \
        sizeof(struct owner), (fields), NM_COUNT(fields)                                           \
    }

/* For the items of a struct nm_names. */
extern const struct nm_schema nm_schema_text, nm_schema_exact_text;

enum nm_schema_layout { NM_SCHEMA_COMPACT, NM_SCHEMA_INDENTED };

void nm_schema_write(const struct nm_schema *schema, const void *value,
                     enum nm_schema_layout layout, struct nm_buffer *out);

/* A member that is missing is read as zero or empty, and one that is unknown is passed over. What
 * the value points to lives in the arena. */
NM_MUST_USE enum nm_status nm_schema_parse(const struct nm_schema *schema, struct nm_span text,
                                           struct nm_arena *arena, void *value,
                                           struct nm_error *err);

/* The same from a file, which the error names. */
NM_MUST_USE enum nm_status nm_schema_load(const struct nm_schema *schema,
                                          const struct nm_disk *disk, const char *name,
                                          struct nm_arena *arena, void *value,
                                          struct nm_error *err);

NM_MUST_USE enum nm_status nm_schema_save(const struct nm_schema *schema, const void *value,
                                          enum nm_schema_layout layout, const struct nm_disk *disk,
                                          const char *name, struct nm_error *err);

/* One for each total that is being built. */
struct nm_schema_joiner {
    struct nm_arena *arena; /* for the total's lists; its texts stay where they were */
    struct nm_map places;   /* of the lists' items, by key */
};

/* Both have been read by nm_schema_parse, or the total is all zeroes. */
void nm_schema_join(const struct nm_schema *schema, struct nm_schema_joiner *joiner, void *total,
                    const void *later);

#endif
