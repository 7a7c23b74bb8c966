/* bursts INSTRUCTIONS PERIOD_MS COUNT: a burst at the start of every period.
 */
#include <err.h>
#include <stdlib.h>

#include "common/duration.h"
#include "tests/guest/spin.h"

int main(int argc, char **argv)
{
	uint64_t period = argc == 4 ? strtoul(argv[2], nullptr, 10) * NS_PER_MS : 0;

	if (period == 0)
		errx(2, "usage: bursts INSTRUCTIONS PERIOD_MS COUNT");
	for (unsigned long left = strtoul(argv[3], nullptr, 10); left > 0; left--) {
		struct timespec next =
			timespec_of((clock_ns(CLOCK_MONOTONIC) / period + 1) * period);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, nullptr);
		spin(strtoul(argv[1], nullptr, 10));
	}
	return 0;
}
