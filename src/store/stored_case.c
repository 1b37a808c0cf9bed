#include "store/stored_case.h"

#include "base/log.h"
#include "store/layout.h"

#include <inttypes.h>

enum { NAME_DIGITS = 16 };

struct nm_disk_name nm_stored_case_name(struct nm_span text)
{
    return nm_disk_name("%0*" PRIx64, NAME_DIGITS, nm_span_hash(text, 0));
}

enum nm_status nm_stored_case_add(const struct nm_disk *disk, struct nm_span text,
                                  struct nm_error *err)
{
    struct nm_disk_name name = nm_disk_name(NM_CORPUS "/%s", nm_stored_case_name(text).text);
    return nm_disk_add(disk, name.text, text, NULL, err);
}

bool nm_stored_case_read(const struct nm_disk *disk, const char *name, struct nm_buffer *out)
{
    nm_buffer_clear(out);
    int errnum = nm_disk_read(disk, nm_disk_name(NM_CORPUS "/%s", name).text, out);
    uint64_t hash;
    bool is_ours =
        strlen(name) == NAME_DIGITS && nm_span_to_number(nm_span_of_text(name), 16, &hash);
    if (errnum == 0 && (!is_ours || hash == nm_span_hash(nm_buffer_span(out), 0)))
        return true;
    nm_warn("%s/" NM_CORPUS "/%s is passed over: %s", disk->path, name,
            errnum != 0 ? strerror(errnum) : "it is not what was stored under that name");
    return false;
}
