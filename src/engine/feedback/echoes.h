/* Tells an echo from a class of reply. A server that repeats a word or a byte of the request where
 * its class is read would otherwise make up a class for each value that it is sent. */
#ifndef NM_ENGINE_FEEDBACK_ECHOES_H
#define NM_ENGINE_FEEDBACK_ECHOES_H

#include "base/buffer.h"
#include "base/map.h"

/* All zeroes has seen none. */
struct nm_echoes {
    struct nm_map tallies; /* by a place in requests: how many values have come back from it */
    struct nm_map counted; /* those values, each with its place */
    struct nm_map parts;   /* of a class's name, that are known to be echoes */
    struct nm_buffer name;
};

void nm_echoes_free(struct nm_echoes *echoes);

/* For a class that is not known yet. Gives its name with "(echo)" for each part that only repeats
 * the request, and "(data)" for a later one that has too many values, until the next call; NULL
 * when it has neither. */
const char *nm_echoes_rename(struct nm_echoes *echoes, const char *name, struct nm_span request);

#endif
