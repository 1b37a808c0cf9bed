/* Any conversation can be judged. The first byte picks the protocol, and "|" parts the turns. */
#include "harness.h"

#include "unit/judging.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = { "ftp", "smtp" };
    static struct judging judgings[NM_COUNT(names)];
    if (size == 0)
        return 0;
    struct judging *judging = &judgings[data[0] % NM_COUNT(names)];
    if (judging->protocol == NULL)
        judging_open(judging, names[data[0] % NM_COUNT(names)]);
    judging_talk(judging, nm_span_of(data + 1, size - 1));
    const struct nm_judge *judge = &judging->judge;
    if (nm_judge_is_valid(judge) != (judge->wrong_messages == 0))
        abort();
    return 0;
}
