/* What can be read from a run. */
#include "play/player.h"

const char *nm_turn_class(const struct nm_turn *turn)
{
    return turn->reply != NULL ? turn->reply->class_name : turn->ended ? "closed" : "silence";
}

const struct nm_recording *nm_run_recording(const struct nm_run *run, struct nm_arena *arena)
{
    const struct nm_session *session = run->session;
    struct nm_recording *recording = NM_NEW(arena, struct nm_recording, 1);
    recording->transport = session->protocol->transport;
    recording->server_port = session->protocol->port;
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        /* Under a layer, one unit on the wire can hold several events. */
        if (i > 0 && event->wire.bytes == session->events.items[i - 1]->wire.bytes)
            continue;
        unsigned connection = run->connections != NULL ? run->connections[i] : 0;
        struct nm_recording *own = nm_recording_of(recording, connection, arena);
        own->opened_at = own->opened_at != 0 ? own->opened_at : 2 * i + 2;
        nm_recording_add_at(own, arena, event->from == NM_CLIENT ? NM_FROM_CLIENT : NM_FROM_SERVER,
                            event->wire, 2 * i + 2);
    }
    for (const struct nm_turn *turn = run->turns; turn < run->turns + run->turn_count; turn++) {
        struct nm_recording *own = nm_recording_of(recording, turn->connection, arena);
        if (nm_act_leaves(turn->act) && own->left_at == 0) {
            own->left_at = 2 * turn->first_event + 1;
            own->was_reset = turn->act == NM_ACT_RESET;
        }
    }
    return recording;
}

uint64_t nm_run_replies_hash(const struct nm_run *run)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < run->session->events.count; i++)
        if (run->session->events.items[i]->from == NM_SERVER)
            hash = nm_mix(hash, run->session->events.items[i]->class_id);
    return hash;
}
