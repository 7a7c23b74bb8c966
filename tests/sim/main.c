/* miniprofd on simulated counters and the real clock. */
#include <err.h>

#include "daemon/daemon.h"
#include "tests/sim/scenario.h"

/* The daemon looks at the clock before all that it does, so it never acts on an old scenario. */
static uint64_t refresh_and_tell_time(void)
{
	scenario_refresh();
	return clock_get_time();
}

int main(int argc, char **argv)
{
	const char *path = getenv("MINIPROF_SCENARIO");
	struct backend backend;
	int status;

	if (!path)
		errx(EXIT_FAILURE, "MINIPROF_SCENARIO has to name a scenario file");
	backend = *scenario_open(path);
	backend.get_time = refresh_and_tell_time;
	status = daemon_main(argc, argv, &backend);
	scenario_close();
	return status;
}
