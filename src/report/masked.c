#include "report/masked.h"

#include "message/mask.h"
#include "store/layout.h"

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static void mask(const struct nm_schema *schema, void *value, const struct nm_protocol *protocol,
                 struct nm_arena *arena)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct nm_schema_field *field = &schema->fields[i];
        void *member = (char *)value + field->offset;
        const char **text = member;
        if (field->type == NM_SCHEMA_TEXT && *text != NULL) {
            *text = nm_mask_whole_values(protocol, *text, arena);
        } else if (field->type == NM_SCHEMA_STRUCT) {
            mask(field->inner, member, protocol, arena);
        } else if (field->type == NM_SCHEMA_LIST) {
            NM_ARRAY(char) list;
            memcpy(&list, member, sizeof list);
            for (size_t at = 0; at < list.count; at++)
                mask(field->inner, list.items + at * field->inner->size, protocol, arena);
        }
    }
}

void nm_overview_mask(struct nm_overview *overview, const struct nm_protocol *protocol,
                      struct nm_arena *arena)
{
    mask(&nm_stats_schema, &overview->total, protocol, arena);
    for (size_t i = 0; i < overview->findings.count; i++)
        mask(&nm_finding_schema, &overview->findings.items[i].finding, protocol, arena);
}
