#ifndef NM_BASE_TRANSPORT_H
#define NM_BASE_TRANSPORT_H

enum nm_transport { NM_TCP, NM_UDP };

#endif
