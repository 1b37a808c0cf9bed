/* A step as a case file holds it: bytes, and marks where fields are live. */
#ifndef NM_MESSAGE_STORED_STEP_H
#define NM_MESSAGE_STORED_STEP_H

#include "base/file.h"
#include "message/case.h"

struct nm_live_mark {
    size_t offset, size;
    const char *name;
    enum nm_pin pin;
    int32_t amount;
    bool is_stand_in; /* then `name` is the secret's */
};

struct nm_stored_step {
    const char *message;
    struct nm_span bytes, upload;
    bool has_upload;
    struct nm_span shape; /* empty where parsing the bytes finds every mark */
    NM_ARRAY(struct nm_live_mark) marks;
    enum nm_delivery delivery;
    size_t split_at;
    unsigned connection;
    enum nm_act act;           /* unless it sends, only `connection` counts */
    struct nm_names defaulted; /* secrets that had no value when it was stored */
};

/* The results live in the arena, and point into what they were made from. */
struct nm_stored_step nm_step_store(struct nm_arena *arena, const struct nm_step *step);
struct nm_step nm_step_restore(struct nm_arena *arena, const struct nm_protocol *protocol,
                               const struct nm_stored_step *stored);

#endif
