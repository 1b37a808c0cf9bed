#include "awkward_protocol.h"

#include "awkward_rig.h"
#include "base/cursor.h"

void awkward_describe(struct described *d)
{
    described_open(d, "protocol awkward over tcp 4000\n"
                      "message echo { command \"echo\" \" \" words: text = \"hello\" eol }\n"
                      "message count { command \"count\" eol }\n"
                      "message nonsense { command \"nonsense\" eol }\n"
                      "message quit { command \"quit\" eol }\n"
                      "message crash { command \"crash\" eol }\n"
                      "reply numbered_lines { greets accept 2yz reject 5yz }\n");
}

struct nm_player_config awkward_config(const struct described *d, enum nm_executor_kind executor)
{
    static char *command[] = { "./awkward", NULL };
    return (struct nm_player_config){
        d->protocol, { .executor = executor, .command = command, .folder = rig_folder() }
    };
}

struct nm_case awkward_case(struct described *d, const char *names)
{
    struct nm_case test = { d->protocol };
    struct nm_cursor cursor = nm_cursor_over(nm_span_of_text(names));
    for (struct nm_span name; nm_cursor_word(&cursor, &name);)
        nm_case_insert(&d->arena, &test, SIZE_MAX,
                       described_step(d, nm_arena_text(&d->arena, name)));
    return test;
}
