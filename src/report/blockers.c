#include "report/blockers.h"

#include "report/wording.h"

enum {
    MOST_NAMED = 5,
    LEAST_WORTH_ADVICE = 4, /* blocks; fewer are an error's message and its way out */
};

void nm_blocker_place_text(const struct nm_blocker_stats *blocker, struct nm_buffer *out)
{
    struct nm_finding_frame frame = { blocker->module, blocker->function, blocker->file,
                                      blocker->offset, blocker->line };
    nm_finding_frame_text(&frame, out);
}

void nm_blocker_wish_text(const struct nm_blocker_stats *blocker, struct nm_buffer *out)
{
    const char *call = *blocker->call != '\0' ? blocker->call : "a call";
    if (*blocker->wanted == '\0')
        return;
    if (blocker->is_string)
        nm_buffer_printf(out, "another result from %s with \"%s\"", call, blocker->wanted);
    else if (*blocker->call != '\0')
        nm_buffer_printf(out, "the result of %s to be %s", call, blocker->wanted);
    else if (*blocker->variable != '\0')
        nm_buffer_printf(out, "%s to be %s", blocker->variable, blocker->wanted);
    else
        nm_buffer_printf(out, "a value that is %s", blocker->wanted);
}

/* Each gives the name under which a blocker counts, or "". */
typedef const char *grouping(const struct nm_blocker_stats *blocker);

static const char *by_setting(const struct nm_blocker_stats *blocker)
{
    return blocker->looks_up ? blocker->wanted : "";
}

static const char *by_variable(const struct nm_blocker_stats *blocker)
{
    return blocker->was_probed && !blocker->moves ? blocker->variable : "";
}

static const char *by_message(const struct nm_blocker_stats *blocker)
{
    return blocker->moves ? blocker->message : "";
}

struct group {
    const char *name;
    const struct nm_blocker_stats *largest;
    uint64_t behind;
};

/* Fills in the largest groups, and gives their number. */
static size_t rank(const struct nm_stats *total, grouping *name_of, struct group top[MOST_NAMED])
{
    const struct nm_blocker_stats *all = total->blockers.items;
    size_t count = 0;
    for (size_t i = 0; i < total->blockers.count; i++) {
        struct group group = { name_of(&all[i]), &all[i] };
        bool is_first = *group.name != '\0';
        for (size_t n = 0; is_first && n < total->blockers.count; n++) {
            if (strcmp(name_of(&all[n]), group.name) == 0) {
                is_first = n >= i;
                group.behind += all[n].behind;
            }
        }
        if (!is_first || group.behind < LEAST_WORTH_ADVICE ||
            (count == MOST_NAMED && top[count - 1].behind >= group.behind))
            continue;
        count += count < MOST_NAMED;
        size_t at = count - 1;
        for (; at > 0 && top[at - 1].behind < group.behind; at--)
            top[at] = top[at - 1];
        top[at] = group;
    }
    return count;
}

static void add_groups(const struct group *groups, size_t count, struct nm_buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        nm_buffer_printf(out, "%s%s (%s)",
                         i == 0          ? ""
                         : i + 1 < count ? ", "
                                         : " and ",
                         groups[i].name,
                         i == 0 ? nm_figure_counted(groups[i].behind, "block").text
                                : nm_figure_count(groups[i].behind).text);
    }
}

bool nm_advise_on_settings(const struct nm_overview *overview, struct nm_buffer *out)
{
    struct group top[MOST_NAMED];
    size_t count = rank(&overview->total, by_setting, top);
    bool has_names = count > 0;
    count = has_names ? count : rank(&overview->total, by_variable, top);
    if (count == 0)
        return false;
    nm_buffer_add_text(out, has_names ? "Turn on more in the server's configuration. Code is shut "
                                        "off where it looks up "
                                      : "Turn on more in the server's options or configuration. "
                                        "Code is shut off where it tests ");
    add_groups(top, count, out);
    nm_buffer_printf(out, ", and no input has changed %s.", has_names ? "the answer" : "the value");
    return true;
}

bool nm_advise_on_messages(const struct nm_overview *overview, struct nm_buffer *out)
{
    struct group top[MOST_NAMED];
    if (rank(&overview->total, by_message, top) == 0)
        return false;
    nm_buffer_printf(out,
                     "Of the types of message, %s could open the most, %s: give real sessions "
                     "that use it in other ways with -i, or words with -x. Its largest blocker, ",
                     top->name, nm_figure_counted(top->behind, "block").text);
    nm_blocker_place_text(top->largest, out);
    nm_buffer_add_text(out, *top->largest->wanted != '\0' ? ", wants " : ", moves with the input");
    nm_blocker_wish_text(top->largest, out);
    nm_buffer_add_byte(out, '.');
    return true;
}
