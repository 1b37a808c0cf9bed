/* Writes a recording as a capture that Wireshark and tcpdump read. */
#ifndef NM_FORMATS_CAPTURE_PCAP_WRITER_H
#define NM_FORMATS_CAPTURE_PCAP_WRITER_H

#include "formats/recording.h"

/* Appends a whole classic pcap file: Ethernet and IPv4 between loopback addresses, with true
 * checksums, TCP's handshake and close, and a packet for each chunk that fits in one. Times are
 * made up, so equal recordings give equal files. Dissectors go by the server's port, so give the
 * protocol's usual one; a port of 0 is replaced. */
void nm_pcap_write(const struct nm_recording *recording, struct nm_buffer *out);

#endif
