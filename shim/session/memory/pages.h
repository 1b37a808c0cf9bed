/* Finds the pages that a session has dirtied, and puts them back. */
#ifndef NM_SHIM_SESSION_MEMORY_PAGES_H
#define NM_SHIM_SESSION_MEMORY_PAGES_H

#include "shim.h"

void nm_pages_start(void);
/* In the saved process, and then in each fork of it. False when it cannot be rewound. */
bool nm_pages_save(void);
bool nm_pages_follow_fork(void);
/* As under a sanitizer, where looking for dirty pages is slow. */
bool nm_pages_are_vast(void);
/* Before the session's own memory goes: each of its pages explains one page fault. */
void nm_pages_discount(uintptr_t start, uintptr_t end);
/* Also before the runner forks, after which no page is its alone. */
bool nm_pages_find_dirty(bool is_forking);
/* Puts back all memory, this library's variables included. False when a new fork is better. */
bool nm_pages_rewind(void);
/* Zeroes a range in such a way that a rewind notices. */
bool nm_pages_zero(uintptr_t start, uintptr_t end);

#endif
