/* In a sandbox with one user, remembers the ids that a server sets, under the kernel's rules, and
 * gives them back when asked. Nothing is enforced: every file still belongs to the one user. A new
 * program starts as root again. */
#include <errno.h>
#include <grp.h>
#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

#define UNCHANGED ((id_t)-1)

struct ids {
    id_t real, effective, saved;
};

static struct ids user, group;

static bool may_take(const struct ids *ids, id_t id)
{
    return user.effective == 0 || id == UNCHANGED || id == ids->real || id == ids->effective ||
           id == ids->saved;
}

static int set_three(struct ids *ids, id_t real, id_t effective, id_t saved)
{
    if (!may_take(ids, real) || !may_take(ids, effective) || !may_take(ids, saved)) {
        errno = EPERM;
        return -1;
    }
    *ids = (struct ids){ real != UNCHANGED ? real : ids->real,
                         effective != UNCHANGED ? effective : ids->effective,
                         saved != UNCHANGED ? saved : ids->saved };
    return 0;
}

static int set_two(struct ids *ids, id_t real, id_t effective)
{
    bool saves = real != UNCHANGED || (effective != UNCHANGED && effective != ids->real);
    id_t saved = effective != UNCHANGED ? effective : ids->effective;
    return set_three(ids, real, effective, saves ? saved : UNCHANGED);
}

static int set_one(struct ids *ids, id_t id)
{
    id_t others = user.effective == 0 ? id : UNCHANGED;
    return set_three(ids, others, id, others);
}

static int get_three(const struct ids *ids, id_t *real, id_t *effective, id_t *saved)
{
    *real = ids->real;
    *effective = ids->effective;
    *saved = ids->saved;
    return 0;
}

/* The seven functions of one kind of id, `uid` or `gid`, with glibc's names for the parameters. */
#define DEFINE_ID_FUNCTIONS(id, ids)                                                               \
    id_t get##id(void)                                                                             \
    {                                                                                              \
        return (ids).real;                                                                         \
    }                                                                                              \
    id_t gete##id(void)                                                                            \
    {                                                                                              \
        return (ids).effective;                                                                    \
    }                                                                                              \
    int getres##id(id_t *r##id, id_t *e##id, id_t *s##id)                                          \
    {                                                                                              \
        return get_three(&(ids), r##id, e##id, s##id);                                             \
    }                                                                                              \
    int set##id(id_t id)                                                                           \
    {                                                                                              \
        return set_one(&(ids), id);                                                                \
    }                                                                                              \
    int sete##id(id_t id)                                                                          \
    {                                                                                              \
        return set_three(&(ids), UNCHANGED, id, UNCHANGED);                                        \
    }                                                                                              \
    int setre##id(id_t r##id, id_t e##id)                                                          \
    {                                                                                              \
        return set_two(&(ids), r##id, e##id);                                                      \
    }                                                                                              \
    int setres##id(id_t r##id, id_t e##id, id_t s##id)                                             \
    {                                                                                              \
        return set_three(&(ids), r##id, e##id, s##id);                                             \
    }

DEFINE_ID_FUNCTIONS(uid, user)
DEFINE_ID_FUNCTIONS(gid, group)

/* The real list is the caller's, whose groups have no ids here. */
int getgroups(int size, gid_t list[])
{
    if (size > 0)
        list[0] = group.effective;
    return 1;
}
