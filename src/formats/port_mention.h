/* Finds where a message announces the port of a second connection. */
#ifndef NM_FORMATS_PORT_MENTION_H
#define NM_FORMATS_PORT_MENTION_H

#include "base/span.h"

enum nm_port_form {
    NM_PORT_DECIMAL,       /* 21756 */
    NM_PORT_DECIMAL_BYTES, /* 84,252 */
};

struct nm_port_mention {
    enum nm_port_form form;
    size_t at, size;
};

/* Ports under 1024 are never found: such numbers are common, and such ports are not handed out. */
bool nm_find_port_mention(struct nm_span text, uint16_t port, struct nm_port_mention *out);

/* True when the text ends with the loopback address and a port, as six bytes in decimal. */
bool nm_find_loopback_port(struct nm_span text, uint16_t *port);

#endif
