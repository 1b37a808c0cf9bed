/* Notices plug-ins that come and go while the server runs. dlopen itself is not hooked, since it
 * would then search on behalf of this library; but a plug-in is of little use before dlsym. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>

void *nm_before_dlsym(void);

/* The hook is in assembly, and jumps to what this gives: dlsym too goes by who called it. */
void *nm_before_dlsym(void)
{
    if (nm_shared && nm_shared->covers) {
        int saved_errno = errno;
        nm_objects_rescan();
        errno = saved_errno;
    }
    return NM_NEXT_NAMED("dlsym");
}

NM_HOOK int dlclose(void *handle)
{
    int result = NM_NEXT(dlclose)(handle);
    if (nm_shared && nm_shared->covers)
        nm_objects_drop_unloaded();
    return result;
}
