/* One grammar rule, from any of the notations that RFCs use into the ABNF of descriptions:
 * RFC 5234's; RFC 822's and 2068's, with "|" and "#" lists; and BNF with its names in <>. */
#ifndef NM_FORMATS_RFC_NOTATION_H
#define NM_FORMATS_RFC_NOTATION_H

#include "base/file.h"

/* What stands for something that the RFC gives only in words. */
#define NM_RFC_STAND_IN "1*VCHAR"

struct nm_rfc_body {
    const char *abnf;         /* its elements are parted by single blanks; NULL if unreadable */
    struct nm_names mentions; /* the rules that it uses */
    bool has_terminal;        /* a string, a value or a repeat, which a formula has not */
    bool has_words;           /* a stand-in is in it */
    bool is_only_words;
};

/* A name that ABNF allows, from what may stand in angle brackets. NULL if it is no name. */
const char *nm_rfc_rule_name(struct nm_span text, struct nm_arena *arena);

/* `text` is what follows the "=" or "::=", with no comments. */
struct nm_rfc_body nm_rfc_translate(const char *name, struct nm_span text, bool is_bnf,
                                    struct nm_arena *arena);

#endif
