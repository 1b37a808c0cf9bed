/* The ways from inputs to a description. */
#ifndef NM_INPUTS_LEARNING_H
#define NM_INPUTS_LEARNING_H

#include "inputs/clients.h"
#include "inputs/inputs.h"

/* Loads a built-in description or a file, or learns "auto" from the inputs alone. It stays in
 * inputs->protocol until the program ends. */
NM_MUST_USE enum nm_status nm_inputs_protocol(struct nm_inputs *inputs, const char *name,
                                              const struct nm_protocol **out, struct nm_error *err);

/* Appends the text of a description that is learned from the inputs alone. */
NM_MUST_USE enum nm_status nm_inputs_describe(const struct nm_inputs *inputs, const char *name,
                                              struct nm_buffer *out, struct nm_error *err);

/* Learns from the inputs and the clients' sessions, and tries what it learned on the server.
 * *protocol starts as NULL, and the caller frees it, whatever the result. `faults` gets the trials
 * that the server did not get through. */
NM_MUST_USE enum nm_status nm_inputs_learn_live(struct nm_inputs *inputs,
                                                const struct nm_clients *clients,
                                                struct nm_player_config server,
                                                struct nm_protocol **protocol,
                                                struct nm_seeds *faults, struct nm_error *err);

#endif
