/* A hash table from 64-bit keys to 64-bit values. All zeroes is an empty one. */
#ifndef NM_BASE_MAP_H
#define NM_BASE_MAP_H

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct nm_map_slot {
    uint64_t key, value;
    bool used;
};

/* To visit every entry, walk the used ones among slots[0 .. capacity). */
struct nm_map {
    struct nm_map_slot *slots;
    size_t count, capacity;
};

void nm_map_free(struct nm_map *map);
void nm_map_clear(struct nm_map *map);

/* The key's value, or NULL. A pointer into the map lasts until a key is added. */
uint64_t *nm_map_find(const struct nm_map *map, uint64_t key);

/* The key's value, which starts as 0. */
NM_NEVER_NULL uint64_t *nm_map_at(struct nm_map *map, uint64_t key);

/* For use as a set: true when the key is new. */
bool nm_map_add(struct nm_map *map, uint64_t key);

#endif
