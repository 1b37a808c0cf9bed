/* Keeps what the loader has bound lazily from being rewound. */
#ifndef NM_SHIM_SESSION_MEMORY_BINDINGS_H
#define NM_SHIM_SESSION_MEMORY_BINDINGS_H

#include "shim.h"

/* What a dirty page will be put back to; NULL for a clean one. */
typedef void *nm_page_original(uintptr_t address);

void nm_keep_bindings(nm_page_original *original_of);

#endif
