#include "cli/against.h"

#include "base/map.h"

struct stray_citation {
    const char *rule, *section;
};

struct citations {
    struct nm_names *rules;                 /* their ids, by the section's index */
    NM_ARRAY(struct stray_citation) strays; /* of sections that the RFC does not have */
};

static uint64_t key_of(const char *number)
{
    return nm_span_hash(nm_span_of_text(number), 0);
}

static struct citations find_citations(const struct nm_protocol *protocol, const struct nm_rfc *rfc,
                                       struct nm_arena *arena)
{
    struct citations found = { NM_NEW(arena, struct nm_names, rfc->sections.count) };
    struct nm_map places = { 0 };
    for (size_t i = 0; i < rfc->sections.count; i++)
        *nm_map_at(&places, key_of(rfc->sections.items[i].number)) = i;
    for (size_t i = 0; i < protocol->rule_count + protocol->reply_rules.count; i++) {
        const struct nm_rule *rule = i < protocol->rule_count
                                         ? &protocol->rules[i]
                                         : &protocol->reply_rules.items[i - protocol->rule_count];
        struct nm_names numbers = nm_rfc_cited(rfc, rule->source, arena);
        for (size_t at = 0; at < numbers.count; at++) {
            const uint64_t *place = nm_map_find(&places, key_of(numbers.items[at]));
            if (place != NULL)
                NM_ARENA_PUSH(arena, found.rules[*place], rule->id);
            else
                NM_ARENA_PUSH(arena, found.strays,
                              (struct stray_citation){ rule->id, numbers.items[at] });
        }
    }
    nm_map_free(&places);
    return found;
}

json_t *nm_against_json(const struct nm_protocol *protocol, const struct nm_rfc *rfc,
                        struct nm_arena *arena)
{
    struct citations citations = find_citations(protocol, rfc, arena);
    json_t *sections = json_array(), *unknown = json_array();
    for (size_t i = 0; i < rfc->sections.count; i++) {
        const struct nm_rfc_section *section = &rfc->sections.items[i];
        if (section->requirements.count == 0)
            continue;
        json_t *rules = json_array();
        for (size_t at = 0; at < citations.rules[i].count; at++)
            json_array_append_new(rules, nm_json_text(citations.rules[i].items[at]));
        json_array_append_new(sections,
                              json_pack("{so so sI so}", "section", nm_json_text(section->number),
                                        "title", nm_json_text(section->title), "requirements",
                                        (json_int_t)section->requirements.count, "rules", rules));
    }
    for (size_t i = 0; i < citations.strays.count; i++)
        json_array_append_new(
            unknown, json_pack("{so so}", "rule", nm_json_text(citations.strays.items[i].rule),
                               "section", nm_json_text(citations.strays.items[i].section)));
    return json_pack("{so so so}", "rfc", nm_json_text(rfc->name), "sections", sections,
                     "unknown_sections", unknown);
}

void nm_against_text(const struct nm_protocol *protocol, const struct nm_rfc *rfc,
                     struct nm_arena *arena, struct nm_buffer *out)
{
    struct citations citations = find_citations(protocol, rfc, arena);
    size_t demanding = 0, bare = 0;
    for (size_t i = 0; i < rfc->sections.count; i++) {
        demanding += rfc->sections.items[i].requirements.count > 0;
        bare += rfc->sections.items[i].requirements.count > 0 && citations.rules[i].count == 0;
    }
    nm_buffer_printf(out, "%s: sections with requirements: %zu; of those, with no rule: %zu\n",
                     rfc->name, demanding, bare);
    for (size_t i = 0; i < rfc->sections.count; i++) {
        const struct nm_rfc_section *section = &rfc->sections.items[i];
        size_t count = section->requirements.count;
        if (count > 0 && citations.rules[i].count == 0)
            nm_buffer_printf(out, "  %-10s %s%s(%zu requirement%s)\n", section->number,
                             section->title, *section->title != '\0' ? " " : "", count,
                             count == 1 ? "" : "s");
    }
    for (size_t i = 0; i < citations.strays.count; i++)
        nm_buffer_printf(out, "The rule %s cites section %s, which %s does not have.\n",
                         citations.strays.items[i].rule, citations.strays.items[i].section,
                         rfc->name);
}
