/*
 * Where counts wait if their cell has no memory yet, and another thread holds the lock that it
 * takes to get some. It is a private range that mirrors that of the values.
 */
#pragma once

#include "client/libminiprof/miniprof.h"

/* The stand-in for a cell, for atomic adds. nullptr if there is no memory. Needs no lock. */
struct miniprof_cell_ *miniprof_backlog_cell(const struct miniprof_cell_ *cell);
/* Moves the counts for the first `size` bytes of the values there. Needs the store's lock. */
void miniprof_backlog_drain(uint64_t size);
/* For a forked child. */
void miniprof_backlog_drop(void);
