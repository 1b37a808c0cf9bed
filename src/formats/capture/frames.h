/* The link-layer frames of a pcap or pcapng file. */
#ifndef NM_FORMATS_CAPTURE_FRAMES_H
#define NM_FORMATS_CAPTURE_FRAMES_H

#include "base/buffer.h"

struct nm_link_frame {
    size_t number; /* from 1, as Wireshark counts */
    int link_type; /* libpcap's DLT_ number */
    struct nm_span bytes;
    size_t size_on_wire;
};

struct nm_frame_reader {
    /* The frame lasts only as long as the call. */
    void (*take)(void *context, const struct nm_link_frame *frame);
    void *context;
    size_t count;
    struct nm_buffer *secrets; /* receives the TLS key logs that a pcapng file holds */
};

bool nm_is_capture(struct nm_span content);

/* On NM_BAD_INPUT the frames before the damage have been handed over. */
NM_MUST_USE enum nm_status nm_frames_read(struct nm_span content, struct nm_frame_reader *reader,
                                          struct nm_error *err);

#endif
