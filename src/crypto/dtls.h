/* DTLS 1.2 (RFC 6347), on the handshake and the keys of the TLS layer. In plain form, a message is
 * one record that holds one whole handshake message, however it travelled. docs/reference/dtls.md
 * lists the hooks. */
#ifndef NM_CRYPTO_DTLS_H
#define NM_CRYPTO_DTLS_H

#include "protocol/hook.h"

enum { NM_DTLS_HEADER_SIZE = 13, NM_DTLS_MESSAGE_HEADER_SIZE = 12 };

extern const struct nm_hook_family nm_dtls_hooks;

#endif
