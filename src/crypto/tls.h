/* The layer and field hooks of TLS 1.2 and 1.3. In plain form, a message is one record that holds
 * one handshake message, however it travelled. docs/reference/tls.md lists the hooks. */
#ifndef NM_CRYPTO_TLS_H
#define NM_CRYPTO_TLS_H

#include "protocol/hook.h"

enum { NM_TLS_HEADER_SIZE = 5, NM_TLS_MAX_FRAGMENT = 1 << 14 };

enum nm_tls_content {
    NM_TLS_CHANGE_CIPHER_SPEC = 20,
    NM_TLS_ALERT = 21,
    NM_TLS_HANDSHAKE = 22,
    NM_TLS_APPLICATION_DATA = 23,
};

extern const struct nm_hook_family nm_tls_hooks;

/* Appends the session's secrets as SSLKEYLOGFILE lines; nothing unless its layer is TLS or DTLS. */
void nm_tls_write_key_log(const struct nm_session *session, struct nm_buffer *out);

#endif
