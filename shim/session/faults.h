/* The library's handlers for the signals that the kernel delivers. */
#ifndef NM_SHIM_SESSION_FAULTS_H
#define NM_SHIM_SESSION_FAULTS_H

#include "shim.h"

void nm_faults_start(void);
/* Sets the kernel's handlers, mask and stack for signals. */
void nm_faults_catch(void);

#endif
