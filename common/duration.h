/* Spans of time, in nanoseconds, spelled as in systemd.time(7). */
#pragma once

#include <stdint.h>
#include <time.h>

constexpr uint64_t NS_PER_US = 1000;
constexpr uint64_t NS_PER_MS = 1000000;
constexpr uint64_t NS_PER_SEC = 1000000000;

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SEC + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };
}

/* "250ms", "1.5 s", "1min 30s"; a bare number is seconds. Returns 0, -EINVAL or -ERANGE. */
[[nodiscard]] int duration_parse(const char *text, uint64_t *ns);

struct duration_text {
	char text[48];
};

/* For people: the two largest units, such as "1min 30s". */
struct duration_text duration_format(uint64_t ns);
