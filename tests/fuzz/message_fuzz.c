/* Any bytes, as any message or reply of any built-in description, give a tree that writes them
 * back. The first two bytes choose the description and the layout. */
#include "crypto/hooks.h"
#include "fuzz/harness.h"
#include "message/eval.h"
#include "message/parse.h"
#include "protocol/builtin.h"
#include "protocol/compile.h"

static const struct nm_protocol *choose_protocol(uint8_t choice)
{
    static NM_ARRAY(struct nm_protocol *) protocols;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    while (nm_builtins[protocols.count].name != NULL) {
        struct nm_protocol *protocol = NULL;
        struct nm_error err;
        if (nm_protocol_load(nm_builtins[protocols.count].name, &options, &protocol, &err) != NM_OK)
            abort();
        NM_PUSH(protocols, protocol);
    }
    return protocols.count > 0 ? protocols.items[choice % protocols.count] : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct nm_protocol *protocol = size >= 2 ? choose_protocol(data[0]) : NULL;
    if (protocol == NULL)
        return 0;
    size_t layout = data[1] % (protocol->message_count + 1);
    const struct nm_type *type =
        layout < protocol->message_count ? protocol->messages[layout].type : protocol->replies.type;
    struct nm_span bytes = nm_span_of(data + 2, size - 2);

    struct nm_arena arena = { 0 };
    struct nm_node *root = nm_node_copy(&arena, nm_parse(&arena, type, bytes, true).root);
    if (!nm_span_equal(nm_node_bytes(&arena, root), bytes))
        abort();
    nm_derive(&(struct nm_scope){ .arena = &arena, .node = root }, root);
    if (bytes.size > 0 &&
        nm_parse_message(&arena, protocol, 0, NULL, bytes, false).root->bytes.size == 0)
        abort();
    nm_arena_free(&arena);
    return 0;
}
