/*
 * The file in which libminiprof keeps a process's values, and from which miniprofd reads them.
 *
 * It lies in the directory SOCKET.apps, under any name, with mode 0640. Its owner is its identity.
 * While the process lives it holds flock(LOCK_EX) on the file, which a mapping keeps alive even if
 * the descriptor is closed. It also takes a POSIX write lock, from which the daemon learns its pid
 * as the daemon's own namespace has it.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define SEGMENT_DIRECTORY_SUFFIX ".apps"
/* "miniprof", on a little-endian machine. It is written last. */
#define SEGMENT_MAGIC UINT64_C(0x666f7270696e696d)
#define SEGMENT_VERSION 1

#define SEGMENT_MAX_ENTRIES 1024
#define SEGMENT_MAX_BYTES (UINT64_C(256) << 20)
#define SEGMENT_MAX_CPUS 8192
#define SEGMENT_NAME_SIZE 64
#define SEGMENT_EVENT_SIZE 32
/* Bucket 0 holds 0, bucket b from 2^(b-1) to 2^b - 1, and the last also the rest. */
#define SEGMENT_BUCKETS 64

enum segment_kind {
	/* Its cell is a uint64_t. */
	SEGMENT_COUNTER = 1,
	/* An ordinary variable of 8 bytes, in one row, that belongs to no CPU. */
	SEGMENT_PLAIN,
	/* The same, but a signed level. */
	SEGMENT_GAUGE,
	/* A uint64_t: every call of a region that does not measure every call. */
	SEGMENT_CALLS,
	/* One struct segment_cell. */
	SEGMENT_SUM,
	/* SEGMENT_BUCKETS of them. */
	SEGMENT_HISTOGRAM,
};

struct segment_cell {
	uint64_t count;
	uint64_t sum;
};

/*
 * Entries with the same name and event add up, and come in any order. A region has one for each
 * thing that it measures. Without a SEGMENT_CALLS of its name, it has measured every call.
 */
struct segment_entry {
	uint32_t kind;
	/* Row r belongs to CPU r % cpu_count. Its cell is at offset + r * stride in the file. */
	uint32_t rows;
	uint64_t offset;
	uint64_t stride;
	/* These three end with a NUL. */
	char name[SEGMENT_NAME_SIZE];
	/* A perf event's name, or empty for time, in ticks of segment_ticks(). */
	char event[SEGMENT_EVENT_SIZE];
	/* The region that this one is reported as a share of, or empty. */
	char share_of[SEGMENT_NAME_SIZE];
};

/* At the start of the file. The entries follow it directly. */
struct segment_header {
	uint64_t magic;
	uint32_t version;
	uint32_t pid;
	uint32_t cpu_count;
	/* Raised only once the new entries are complete, and the file holds their cells. */
	uint32_t entry_count;
	/* Raised by each reset, so that no rate is taken across one. */
	uint32_t resets;
	/* Counters and regions for which there was no room. */
	uint32_t dropped;
	char program[16];
};

static inline uint64_t segment_ticks(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
#endif
}

/*
 * The value below which `fraction` of a histogram's samples lie, taking them to be spread evenly
 * in their bucket. `counts` has SEGMENT_BUCKETS items.
 */
static inline double segment_percentile(const uint64_t *counts, double fraction)
{
	double rank = 0;

	for (int bucket = 0; bucket < SEGMENT_BUCKETS; bucket++)
		rank += fraction * (double)counts[bucket];
	for (int bucket = 0; bucket < SEGMENT_BUCKETS; bucket++) {
		double count = (double)counts[bucket];
		double low = bucket ? (double)(UINT64_C(1) << (bucket - 1)) : 0;

		if (count > 0 && rank <= count)
			return bucket ? low + (low - 1) * rank / count : 0;
		rank -= count;
	}
	return 0;
}
