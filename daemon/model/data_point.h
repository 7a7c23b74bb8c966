/* The value of one series in one row of a table. Zero is the identity of each type's merge. */
#pragma once

#include <stdckdint.h>

#include "common/protocol.h"

struct counter {
	uint64_t delta;
	uint64_t total;
	/* The time for which `delta` is known. */
	uint64_t duration_ns : 63;
	bool has_total : 1;
};

struct gauge {
	int64_t last;
	int64_t minimum;
	int64_t maximum;
	/* The end_ns of the window in which `last` was read, or 0 if it never was. */
	uint64_t time_ns;
};

constexpr int SKEW_FRACTION_BITS = 8;

struct perf_count {
	/* Scaled per CPU and interval. */
	uint64_t value;
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
	/* In fixed point: what `value` would gain if each CPU was read exactly at both ends. */
	uint64_t skew;
	/* Counter time that belongs to the window and is missing from enabled_ns. */
	uint64_t unobserved_ns;
	/* CPU time whose counts are missing because a sampler was late. */
	uint64_t late_ns : 62;
	/* A target did not run, so 0 is a measurement. */
	bool is_idle : 1;
	/* Some CPU's work went uncounted for part of the time, so there is no true rate. */
	bool is_interrupted : 1;
	uint64_t total_low;
	uint16_t total_high;
	/* Why expected counts are missing, and why some CPUs have no counter. */
	reason_mask gaps;
	reason_mask absences;
	/* A sum of hashes. Two events have the same only if they missed the same CPUs and times. */
	uint32_t fingerprint;
};

static inline void perf_count_add_total(struct perf_count *count, uint64_t total)
{
	count->total_high += ckd_add(&count->total_low, count->total_low, total);
}

static inline unsigned __int128 perf_count_get_total(const struct perf_count *count)
{
	return (unsigned __int128)count->total_high << 64 | count->total_low;
}

static inline bool perf_count_is_measured(const struct perf_count *count)
{
	return count->running_ns || count->is_idle;
}

/* The running time that would be full coverage. */
static inline uint64_t perf_count_get_expected_ns(const struct perf_count *count)
{
	return count->enabled_ns + count->unobserved_ns;
}

/* In millionths, rounded down so that only a complete count has coverage 1. */
static inline unsigned perf_count_get_coverage(const struct perf_count *count)
{
	uint64_t expected_ns = perf_count_get_expected_ns(count);

	if (count->running_ns >= expected_ns)
		return 1'000'000;
	return (unsigned)((unsigned __int128)count->running_ns * 1'000'000 / expected_ns);
}

/* The arithmetic is modular, so a late delta can subtract the gap that it fills. */
static inline void perf_count_add(struct perf_count *sum, const struct perf_count *count)
{
	sum->value += count->value;
	sum->raw += count->raw;
	sum->enabled_ns += count->enabled_ns;
	sum->running_ns += count->running_ns;
	sum->skew += count->skew;
	sum->unobserved_ns += count->unobserved_ns;
	sum->late_ns += count->late_ns;
	sum->is_idle |= count->is_idle;
	sum->is_interrupted |= count->is_interrupted;
	perf_count_add_total(sum, count->total_low);
	sum->total_high += count->total_high;
	sum->gaps |= count->gaps;
	sum->absences |= count->absences;
	sum->fingerprint += count->fingerprint;
}
