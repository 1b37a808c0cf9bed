#include "engine/method.h"

#define LEVEL(name) (1U << NM_LEVEL_##name)

static const struct nm_method methods[] = {
    { "auto", NM_CHOOSE_BLEND, NM_PART_SUITE - 1, "auto" },
    { "sfsnp", NM_CHOOSE_VALID_RUN, NM_PART_SUITE | NM_PART_EDGES, "off" },
    { "secfuzz", NM_CHOOSE_VALID_RUN, LEVEL(SECFUZZ) | NM_PART_EDGES, "off" },
    { "spfuzz", NM_CHOOSE_MESSAGE_WEIGHT,
      LEVEL(HEAD) | LEVEL(CONTENT) | LEVEL(SEQUENCE) | NM_PART_YIELD | NM_PART_KEEP_CODE |
          NM_PART_EDGES,
      "off" },
    { "satfuzz", NM_CHOOSE_STATE,
      LEVEL(BYTES) | NM_PART_KEEP_CODE | NM_PART_KEEP_STATES | NM_PART_EDGES, "on" },
};

/* In the order of their bits. */
static const char *const part_names[] = {
    "head",        "content",  "sequence", "secfuzz",  "bytes",        "structure", "rules",
    "comparisons", "stacking", "trimming", "yield",    "shared-state", "code",      "states",
    "sweep",       "operands", "solving",  "climbing", "edges",        "loops",     "connections",
};

struct nm_method nm_method_at(unsigned index)
{
    return methods[index];
}

enum nm_status nm_method_part(const char *name, bool levels_only, unsigned *out,
                              struct nm_error *err)
{
    size_t count = levels_only ? NM_LEVEL_COUNT : NM_COUNT(part_names);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(part_names[i], name) == 0) {
            *out = 1U << i;
            return NM_OK;
        }
    }
    struct nm_buffer known = { 0 };
    for (size_t i = 0; i < count; i++)
        nm_buffer_printf(&known, "%s%s", i == 0 ? "" : ", ", part_names[i]);
    nm_error_write(err, 0, "'%s' is none of: %s", name, nm_buffer_text(&known));
    nm_buffer_free(&known);
    return NM_BAD_INPUT;
}
