/* What can be told about a description only by making its messages. */
#ifndef NM_MESSAGE_VERIFY_H
#define NM_MESSAGE_VERIFY_H

#include "protocol/model.h"

/* Refuses one whose valid values do not fit their size fields, or whose Lua fails on them. */
NM_MUST_USE enum nm_status nm_protocol_verify(const struct nm_protocol *protocol,
                                              struct nm_error *err);

#endif
