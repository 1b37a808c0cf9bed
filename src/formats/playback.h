/* Between recordings, which are bytes, and sessions and cases, which a protocol has read. */
#ifndef NM_FORMATS_PLAYBACK_H
#define NM_FORMATS_PLAYBACK_H

#include "formats/recording.h"
#include "message/session.h"

/* Each starts the session afresh, and ends it. A case is sent to no server, so a field that needs
 * a reply keeps its stored value. */
void nm_play_recording(struct nm_session *session, const struct nm_recording *recording);
void nm_play_case(struct nm_session *session, const struct nm_case *test, unsigned connection);

/* A client chunk for each of the case's writes. */
struct nm_recording nm_record_case(struct nm_session *session, const struct nm_case *test,
                                   struct nm_arena *arena);

/* The client's side of a session that has been read, with a chunk for each message. */
struct nm_recording nm_record_messages(const struct nm_session *session, struct nm_arena *arena);

/* The session that was read from the recording, as a case, with the recording's uploads. */
struct nm_case nm_recording_to_case(const struct nm_session *session,
                                    const struct nm_recording *recording, struct nm_arena *arena);

/* Reads a recording and its others, one after another, into one case with a connection for each. */
struct nm_case nm_recordings_to_case(struct nm_session *session,
                                     const struct nm_recording *recording, struct nm_arena *arena);

/* A raw stream. Datagrams that were written back to back are parted by their layouts. */
struct nm_recording nm_record_stream(const struct nm_protocol *protocol, struct nm_span bytes,
                                     struct nm_arena *arena);

/* The share of the client's first messages that the session's protocol recognises. */
double nm_recording_fit(struct nm_session *session, const struct nm_recording *recording);

#endif
