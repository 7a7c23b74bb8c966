/*
 * switch-load COUNT [FILE]: two processes on one CPU pass a byte to and fro. One of them first
 * joins the cgroup whose cgroup.procs is FILE. Prints the nanoseconds for one switch.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/duration.h"

static void relay(int from, int to, long count)
{
	char byte;

	for (long i = 0; i < count; i++)
		if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
			errx(1, "the other process has gone");
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], nullptr, 10) : 0;
	int there[2], back[2];
	uint64_t start;
	cpu_set_t cpu;

	if (count <= 0)
		errx(2, "usage: switch-load COUNT [FILE]");
	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu) < 0 || pipe(there) < 0 || pipe(back) < 0)
		err(1, "cannot set up");
	if (fork() == 0) {
		if (argc > 2 && write(open(argv[2], O_WRONLY), "0", 1) != 1)
			err(1, "%s", argv[2]);
		if (write(back[1], "x", 1) == 1)
			relay(there[0], back[1], count);
		return 0;
	}
	close(back[1]);
	relay(back[0], there[1], 1);
	start = clock_ns(CLOCK_MONOTONIC);
	relay(back[0], there[1], count - 1);
	printf("%.1f\n", (double)(clock_ns(CLOCK_MONOTONIC) - start) / 2 / (double)count);
	return wait(nullptr) < 0;
}
