/* Finds the grammar rules among an RFC's prose, formulas and code, and writes them as ABNF. */
#ifndef NM_FORMATS_RFC_GRAMMAR_H
#define NM_FORMATS_RFC_GRAMMAR_H

#include "formats/rfc/rfc.h"

/* Appends the inside of an `abnf` block in which every name is defined; nothing if there are no
 * rules. What the RFCs give only in words, or take from elsewhere, gets a stand-in and a comment.
 */
NM_MUST_USE enum nm_status nm_rfc_write_grammar(const struct nm_rfc *rfcs, size_t count,
                                                struct nm_arena *arena, struct nm_buffer *out,
                                                struct nm_error *err);

#endif
