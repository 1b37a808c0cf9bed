#include "base/map.h"

#include "base/rng.h"

#include <string.h>

void nm_map_free(struct nm_map *map)
{
    free(map->slots);
    *map = (struct nm_map){ 0 };
}

void nm_map_clear(struct nm_map *map)
{
    if (map->count > 0)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

static struct nm_map_slot *slot_for(const struct nm_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = nm_scramble(key) & mask;
    while (map->slots[at].used && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void enlarge(struct nm_map *map)
{
    struct nm_map old = *map;
    map->capacity = NM_MAX(old.capacity * 2, 16);
    map->slots = nm_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint64_t *nm_map_find(const struct nm_map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    struct nm_map_slot *slot = slot_for(map, key);
    return slot->used ? &slot->value : NULL;
}

uint64_t *nm_map_at(struct nm_map *map, uint64_t key)
{
    uint64_t *value = nm_map_find(map, key);
    if (value != NULL)
        return value;
    if (map->count * 4 >= map->capacity * 3)
        enlarge(map);
    struct nm_map_slot *slot = slot_for(map, key);
    *slot = (struct nm_map_slot){ .key = key, .used = true };
    map->count++;
    return &slot->value;
}

bool nm_map_add(struct nm_map *map, uint64_t key)
{
    size_t before = map->count;
    nm_map_at(map, key);
    return map->count > before;
}
