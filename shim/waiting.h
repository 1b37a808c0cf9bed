/* The limits by which every executor decides whether the server is waiting for us. They must
 * agree, or a case would draw different replies under each. */
#ifndef NM_SHIM_WAITING_H
#define NM_SHIM_WAITING_H

enum {
    /* The longest sleep that may be part of making a reply. Servers put off a refused login by up
     * to 3 s, and few clients would wait longer. */
    NM_REPLY_DELAY_MILLISECONDS = 3000,
    /* A longer timer, beside a task that waits for us, is an idle limit: those start at 1 s. */
    NM_LINGER_MILLISECONDS = 500,
    /* Of processor time in one step. A password hash or a key exchange takes less. */
    NM_SPIN_MILLISECONDS = 500,
    /* A server that turns from its port for longer, in one wait, has stopped serving. Penalties
     * and the time limits of second connections run to some minutes. */
    NM_LONGEST_ABSENCE_SECONDS = 900,
};

#endif
