/*
 * Keeps the file in step with the table, and gives cells their memory, across fork and exit.
 *
 * That takes a lock, for which code that counts never waits. If it is held, such code leaves its
 * entry in the table or its count in the backlog, and the holder takes those in before it goes on.
 */
#pragma once

#include "client/libminiprof/host.h"
#include "client/libminiprof/table.h"

/* False in a child made without fork handlers, which must add nothing to its parent's file. */
bool miniprof_store_is_ours(void);

/*
 * Both fail unless the store is ours. Signals wait while the lock is held, so a handler can never
 * meet it in its own thread.
 */
bool miniprof_store_lock(struct host_state *host);
bool miniprof_store_try_lock(struct host_state *host);
void miniprof_store_unlock(const struct host_state *host);

/* These never wait for the lock. */

/* Has the file brought up to date: at once, or else by the lock's holder. */
void miniprof_store_request_update(void);
/* Counts entries for which there was no room. */
void miniprof_store_add_dropped(uint32_t count);
uint32_t miniprof_store_dropped(void);

/* The rest needs the lock. */

/* Makes the file, and takes in new entries and the backlog. Comes before any page is used. */
void miniprof_store_update(void);
/* Gives every entry its memory for that CPU, and opens the fast path to it. */
void miniprof_store_admit_cpu(uint32_t cpu);
/* Sends every CPU to the slow path until it is admitted again. */
void miniprof_store_stop_cpus(void);
