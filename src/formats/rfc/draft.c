/* The description that an RFC gives to start from. */
#include "formats/rfc/grammar.h"
#include "formats/rfc/wrap.h"
#include "protocol/compile.h"

#include <ctype.h>

enum { MAX_NAME_SIZE = 64 };

static void write_head(const struct nm_rfc *rfcs, size_t count, const char *name,
                       struct nm_buffer *out)
{
    nm_buffer_add_text(out, "# A draft, from");
    for (size_t i = 0; i < count; i++)
        nm_buffer_printf(out, "%s %s", i > 0 ? "," : "", rfcs[i].name);
    nm_buffer_add_text(out,
                       ". Add the transport, messages, replies and states. Then write a rule\n"
                       "# for each requirement below that a message or reply can show, and "
                       "delete the rest.\n"
                       "# \"nearmiss describe --against\" lists the sections that have none yet.\n"
                       "protocol ");
    nm_buffer_add_text(out, isalpha((unsigned char)*name) ? "" : "p");
    for (size_t i = 0; name[i] != '\0' && i < MAX_NAME_SIZE; i++)
        nm_buffer_add_byte(out, isalnum((unsigned char)name[i]) ? (uint8_t)name[i] : '_');
    nm_buffer_add_text(out, " over tcp\n\n"
                            "message line { content: text = \"hello\"  eol }\n");
}

static void write_section(const struct nm_rfc *rfc, const struct nm_rfc_section *section,
                          struct nm_arena *arena, struct nm_buffer *out)
{
    char *id = (char *)nm_arena_format(arena, "%s-%s", rfc->name, section->number);
    for (char *at = id; *at != '\0'; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    nm_buffer_printf(out, "\n# ---- %s %s%s%s\n", rfc->name, section->number,
                     *section->title != '\0' ? ": " : "", section->title);
    for (size_t i = 0; i < section->requirements.count; i++) {
        const struct nm_rfc_requirement *requirement = &section->requirements.items[i];
        nm_buffer_printf(out, "\n# rule %s_%zu \"%s %s\"\n", id, i + 1, rfc->name, section->number);
        nm_rfc_wrap(out, nm_arena_format(arena, "#     %s: ", requirement->keyword), "#     ",
                    requirement->sentence);
    }
}

enum nm_status nm_rfc_draft(const struct nm_rfc *rfcs, size_t count, const char *name,
                            struct nm_arena *arena, struct nm_buffer *out, struct nm_error *err)
{
    struct nm_buffer grammar = { 0 };
    enum nm_status status = nm_rfc_write_grammar(rfcs, count, arena, &grammar, err);
    write_head(rfcs, count, name, out);
    if (grammar.size > 0)
        nm_buffer_printf(out, "\n# ---- Grammar\n\nabnf {\n%s}\n", nm_buffer_text(&grammar));
    nm_buffer_free(&grammar);
    NM_TRY(status);
    for (const struct nm_rfc *rfc = rfcs; rfc < rfcs + count; rfc++)
        for (size_t i = 0; i < rfc->sections.count; i++)
            if (rfc->sections.items[i].requirements.count > 0)
                write_section(rfc, &rfc->sections.items[i], arena, out);
    if (out->size > NM_MAX_DESCRIPTION_SIZE)
        return nm_fail(err, NM_BAD_INPUT,
                       "the draft would have more than the %d MB that a description may",
                       NM_MAX_DESCRIPTION_SIZE >> 20);
    return NM_OK;
}
