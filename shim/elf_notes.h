/* Tells a Go program by the note that holds its build id. The library and nearmiss must agree. */
#ifndef NM_SHIM_ELF_NOTES_H
#define NM_SHIM_ELF_NOTES_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

static inline bool nm_notes_are_of_go(const uint8_t *notes, size_t size)
{
    enum { GO_BUILD_ID = 4, NAME = sizeof(Elf64_Nhdr) };
    for (size_t at = 0; (uintptr_t)notes % 4 == 0 && at + NAME + 4 <= size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
        if (note->n_type == GO_BUILD_ID && notes[at + NAME] == 'G' && notes[at + NAME + 1] == 'o')
            return true;
        at += NAME + (note->n_namesz + 3UL) / 4 * 4 + (note->n_descsz + 3UL) / 4 * 4;
    }
    return false;
}

#endif
