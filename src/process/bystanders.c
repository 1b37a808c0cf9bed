#include "process/bystanders.h"

void nm_bystanders_turn_to(struct nm_bystanders *bystanders, struct nm_wire *wire,
                           unsigned connection)
{
    for (unsigned i = 0; i < NM_MAX_CONNECTIONS && !bystanders->has_wires; i++) {
        nm_wire_init(&bystanders->wires[i], wire->transport);
        nm_wire_close(&bystanders->wires[i]);
    }
    bystanders->has_wires = true;
    bystanders->count = NM_MAX(bystanders->count, connection + 1);
    nm_wire_forget_answer(wire);
    bystanders->wires[bystanders->in_use] = *wire;
    *wire = bystanders->wires[connection];
    bystanders->in_use = connection;
}

void nm_bystanders_dismiss(struct nm_bystanders *bystanders, struct nm_wire *wire)
{
    if (bystanders->in_use != 0)
        nm_bystanders_turn_to(bystanders, wire, 0);
    for (unsigned i = 1; i < bystanders->count; i++) {
        nm_wire_close(&bystanders->wires[i]);
        nm_wire_forget_answer(&bystanders->wires[i]);
        bystanders->wires[i].cut_off = false;
    }
    bystanders->count = 0;
}

void nm_bystanders_free(struct nm_bystanders *bystanders)
{
    for (unsigned i = 1; i < NM_MAX_CONNECTIONS && bystanders->has_wires; i++)
        nm_wire_free(&bystanders->wires[i]);
}

bool nm_bystanders_pump(struct nm_bystanders *bystanders)
{
    bool moved = false;
    for (unsigned i = 0; i < bystanders->count; i++)
        moved |= i != bystanders->in_use && nm_wire_pump(&bystanders->wires[i]);
    return moved;
}

bool nm_bystanders_any(const struct nm_bystanders *bystanders)
{
    for (unsigned i = 0; i < bystanders->count; i++)
        if (i != bystanders->in_use && bystanders->wires[i].fd >= 0)
            return true;
    return false;
}

size_t nm_bystanders_received(const struct nm_bystanders *bystanders)
{
    size_t size = 0;
    for (unsigned i = 0; i < bystanders->count; i++)
        size += i != bystanders->in_use ? bystanders->wires[i].received.size : 0;
    return size;
}

void nm_bystanders_take(struct nm_bystanders *bystanders, unsigned connection,
                        struct nm_answer *answer)
{
    struct nm_wire *wire = &bystanders->wires[connection];
    nm_wire_answer(wire, answer);
    /* The bytes stay as they are until the next pump. */
    wire->received.size = wire->datagram_sizes.count = 0;
}
