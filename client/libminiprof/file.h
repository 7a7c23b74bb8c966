/*
 * The process's file in the daemon's directory. The host may close its descriptor and use the
 * number again, so each use checks it first. Call these under the store's lock.
 */
#pragma once

#include <stdint.h>

/* Makes an empty file and takes its locks. */
bool miniprof_file_create(void);
bool miniprof_file_grow(uint64_t size);
/* Gives a range inside the file its memory now, so that a store to it cannot raise SIGBUS. */
bool miniprof_file_allocate(uint64_t offset, uint64_t size);
/* Replaces what is mapped at `address`. */
bool miniprof_file_map(void *address, uint64_t offset, uint64_t size);
void miniprof_file_remove(void);
/* Closes it and leaves it in place. */
void miniprof_file_forget(void);

/* Whether there is a daemon's socket, and so someone to remove the files of dead processes. */
bool miniprof_file_has_reader(void);
