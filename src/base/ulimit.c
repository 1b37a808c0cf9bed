#include "base/ulimit.h"

#include <sys/resource.h>

void nm_ulimit_advise(struct nm_error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        nm_error_write(err, 0,
                       "%s\nAddress space is limited here (ulimit -v %llu). Lift that with "
                       "'ulimit -v unlimited'.",
                       err->text, (unsigned long long)limit.rlim_cur >> 10);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max < NM_USUAL_DESCRIPTOR_LIMIT)
        nm_error_write(err, 0,
                       "%s\nOpen files are limited here (ulimit -n %llu). Allow %d or more.",
                       err->text, (unsigned long long)limit.rlim_max, NM_USUAL_DESCRIPTOR_LIMIT);
}
