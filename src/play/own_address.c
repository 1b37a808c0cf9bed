#include "play/own_address.h"

#include <stdio.h>

struct forms {
    uint8_t octets[NM_OCTETS];
    char dotted[sizeof "255.255.255.255"];
};

static struct forms forms_of(uint32_t address)
{
    struct forms forms = { { (uint8_t)(address >> 24), (uint8_t)(address >> 16),
                             (uint8_t)(address >> 8), (uint8_t)address } };
    snprintf(forms.dotted, sizeof forms.dotted, "%u.%u.%u.%u", forms.octets[0], forms.octets[1],
             forms.octets[2], forms.octets[3]);
    return forms;
}

struct nm_spelling nm_address_find(struct nm_node *root, uint32_t address)
{
    struct forms forms = forms_of(address);
    struct nm_spelling run = { 0 };
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (!nm_node_is_leaf(node) || node->type->derived != NULL || !nm_node_is_address(node))
            continue;
        if (nm_span_equal(node->bytes, nm_span_of_text(forms.dotted)) ||
            nm_span_equal(node->bytes, nm_span_of(forms.octets, NM_OCTETS)))
            return (struct nm_spelling){ { node }, 1 };
        if (!node->numeric)
            continue;
        if (node->number != forms.octets[run.count])
            run.count = 0;
        if (node->number == forms.octets[run.count])
            run.leaves[run.count++] = node;
        if (run.count == NM_OCTETS)
            return run;
    }
    return (struct nm_spelling){ 0 };
}

struct nm_node *nm_address_put(struct nm_node *root, uint32_t own, struct nm_arena *arena)
{
    if (nm_address_find(root, NM_LOOPBACK).count == 0)
        return root;
    root = nm_node_clone(arena, root);
    struct forms forms = forms_of(own);
    struct nm_spelling found = nm_address_find(root, NM_LOOPBACK);
    for (size_t i = 0; i < found.count; i++) {
        struct nm_node *leaf = found.leaves[i];
        if (found.count == NM_OCTETS)
            nm_node_set_number(arena, leaf, forms.octets[i]);
        else
            nm_node_set_bytes(arena, leaf,
                              leaf->bytes.size == NM_OCTETS ? nm_span_of(forms.octets, NM_OCTETS)
                                                            : nm_span_of_text(forms.dotted));
    }
    return root;
}
