#ifndef NM_ENGINE_CAMPAIGN_CORES_H
#define NM_ENGINE_CAMPAIGN_CORES_H

#include <stdbool.h>

/* Binds this process, and so the servers that it starts, to a core that no other worker on the
 * machine holds. Handing over to the server then needs no second core to wake. The claim lasts as
 * long as the process. False when every core is taken. */
bool nm_core_claim(void);

#endif
