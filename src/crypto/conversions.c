#include "crypto/conversions.h"

#include "crypto/arguments.h"
#include "protocol/transform.h"

#include <time.h>

/* NAME encodes as the transform of that name does, and unNAME decodes. */
static bool convert(const struct nm_hook_context *context, const struct nm_node *field,
                    const struct nm_value *args, size_t count, struct nm_value *out)
{
    (void)field;
    const char *name = context->hook->name;
    bool decodes = strncmp(name, "un", 2) == 0;
    struct nm_coding coding = { .transform = nm_transform_named(decodes ? name + 2 : name),
                                .arena = context->arena,
                                .args = args + 1,
                                .arg_count = count - 1,
                                .in = nm_arguments_joined(context->arena, args, 1) };
    if ((decodes ? coding.transform->decode : coding.transform->encode)(&coding))
        out->bytes = coding.out;
    else
        out->presence = NM_ABSENT;
    return true;
}

static bool tell_time(const struct nm_hook_context *context, const struct nm_node *field,
                      const struct nm_value *args, size_t count, struct nm_value *out)
{
    (void)field, (void)args, (void)count;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    out->numeric = true;
    out->number = (uint64_t)now.tv_sec;
    if (strcmp(context->hook->name, "time_ms") == 0)
        out->number = out->number * 1000 + (uint64_t)now.tv_nsec / 1000000;
    return true;
}

static const struct nm_hook hooks[] = {
    { "hex", 1, 1, .checkable = true, .compute = convert },
    { "unhex", 1, 1, .checkable = true, .compute = convert },
    { "unbase64", 1, 1, .checkable = true, .compute = convert },
    { "xor", 2, 2, .checkable = true, .compute = convert },
    { "time", 0, 0, .compute = tell_time },
    { "time_ms", 0, 0, .compute = tell_time },
    { 0 },
};

const struct nm_hook_family nm_conversion_hooks = { .name = "", .hooks = hooks };
