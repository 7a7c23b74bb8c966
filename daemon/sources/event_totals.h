/* One event's cumulative totals on one CPU. */
#pragma once

#include <stddef.h>

#include "common/hash.h"
#include "common/protocol.h"

/* Every field only increases, so a window is the difference of two. */
struct event_totals {
	uint64_t scaled;
	uint64_t raw;
	uint64_t enabled;
	uint64_t running;
	/*
	 * The low bits hold the reasons for the last gap. The rest is a sum of hashes of each gap's
	 * CPU and time, so it increases equally for two events only if they had the same gaps.
	 */
	uint64_t gaps;
};

constexpr size_t EVENT_TOTALS_WORDS = sizeof(struct event_totals) / sizeof(uint64_t);
constexpr int GAP_REASON_BITS = 8 * sizeof(reason_mask);
constexpr uint64_t GAP_REASON_MASK = (UINT64_C(1) << GAP_REASON_BITS) - 1;

static inline void event_totals_add_gap(struct event_totals *totals, int cpu, uint64_t time,
					reason_mask reasons)
{
	uint64_t fingerprint = (hash_add((uint64_t)cpu, time) | 1) << GAP_REASON_BITS;

	totals->gaps = (totals->gaps & ~GAP_REASON_MASK) + fingerprint + reasons;
}

/* A large machine's totals have left the cache by the time that they are summed. */
static inline void event_totals_prefetch(const void *totals)
{
	__builtin_prefetch((const char *)totals + 512);
}

/* The estimate for a count that ran for part of the time. `running` is not 0. */
static inline uint64_t scale_count(uint64_t raw, uint64_t enabled, uint64_t running)
{
	unsigned __int128 scaled;

	if (running >= enabled)
		return raw;
	scaled = ((unsigned __int128)raw * enabled + running / 2) / running;
	return scaled > INT64_MAX ? INT64_MAX : (uint64_t)scaled;
}
