/* What tells one fault from another: its cause, and the innermost few calls of the server's own
 * code. Both hashes are 0 for a fault with no frame. */
#ifndef NM_FAULT_SITE_H
#define NM_FAULT_SITE_H

#include "fault/fault.h"

/* By addresses, so it is cheap, holds for one build, and is the same under every executor. Faults
 * with different identities have different sites. */
uint64_t nm_site_of(const struct nm_fault *fault);

/* The same for the innermost frame alone, whoever called it. */
uint64_t nm_site_origin(const struct nm_fault *fault);

/* By functions and statements, so it outlasts a rebuild where there are symbols. It needs frames
 * with their source. */
uint64_t nm_site_identity(const struct nm_fault *fault);

#endif
