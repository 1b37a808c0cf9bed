#include "unit/described.h"

#include "crypto/hooks.h"
#include "unit/check.h"

void described_open(struct described *d, const char *text)
{
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    *d = (struct described){ 0 };
    if (strchr(text, ' ') == NULL)
        CHECK_OK(nm_protocol_load(text, &options, &d->protocol, &err));
    else
        CHECK_OK(
            nm_protocol_compile("test.nm", nm_span_of_text(text), &options, &d->protocol, &err));
    nm_session_init(&d->session, d->protocol, 1);
}

void described_close(struct described *d)
{
    nm_session_free(&d->session);
    nm_arena_free(&d->arena);
    nm_protocol_free(d->protocol);
}

struct nm_step described_step(struct described *d, const char *message)
{
    const struct nm_message *found = nm_protocol_message(d->protocol, message);
    CHECK(found != NULL);
    return nm_step_build(&d->arena, found, NULL);
}

struct nm_span described_send(struct described *d, const char *message)
{
    struct nm_step step = described_step(d, message);
    return nm_session_send(&d->session, &step, false).bytes;
}

const struct nm_event *described_feed(struct described *d, enum nm_party from, struct nm_span bytes)
{
    nm_session_feed(&d->session, from, bytes);
    CHECK(d->session.events.count > 0);
    return d->session.events.items[d->session.events.count - 1];
}

struct nm_node *described_field(const struct nm_node *root, const char *names)
{
    struct nm_node *node = nm_node_find(root, names);
    CHECK(node != NULL);
    return node;
}
