/* A binary's decoded instructions: the material from which its graph is built. */
#ifndef NM_COVER_BINARY_LISTING_H
#define NM_COVER_BINARY_LISTING_H

#include "cover/binary/extents.h"
#include "cover/binary/x86_decode.h"

/* An extent, decoded from end to end. */
struct nm_routine {
    struct nm_code_range extent;
    size_t first, end; /* its instructions */
    bool sound;        /* it all decoded, and nothing treats any of it as data */
    bool called;
};

struct nm_listing {
    const struct nm_binary *binary;
    NM_ARRAY(struct nm_routine) routines;         /* by address */
    NM_ARRAY(struct nm_instruction) instructions; /* by address */
    NM_ARRAY(uint32_t) data_references;           /* sorted */
};

/* A call that never returns is given NM_FLOW_STOP. Code above 4 GiB is not listed. */
NM_MUST_USE enum nm_status nm_listing_make(const struct nm_binary *binary, struct nm_listing *out,
                                           struct nm_error *err);
void nm_listing_free(struct nm_listing *listing);

/* The routine that holds the address, or NULL. */
struct nm_routine *nm_listing_routine(const struct nm_listing *listing, uint64_t address);

/* The routine's instruction that starts at the address, or NM_NOT_FOUND. */
size_t nm_listing_instruction(const struct nm_listing *listing, const struct nm_routine *routine,
                              uint64_t address);

/* The function that a call names, or the loader's slot for it where it is imported. */
uint32_t nm_listing_callee(const struct nm_binary *binary, struct nm_decoder *decoder,
                           const struct nm_instruction *call);

#endif
