/* Asks the kernel what descriptors are. */
#ifndef NM_SHIM_SESSION_IO_CLASSIFY_H
#define NM_SHIM_SESSION_IO_CLASSIFY_H

#include "shim.h"

void nm_fd_classify(int fd);
/* All that are open. */
void nm_descriptors_classify(void);
/* Again once it is known which process serves. */
void nm_descriptors_find_relatives(void);

#endif
