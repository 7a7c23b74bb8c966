/*
 * round-trip serve PATH SIZE: the floor. Answers one client's every request with SIZE bytes.
 * round-trip ask PATH COUNT:  scrapes on one connection. Prints the median ns and the reply's size.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/duration.h"
#include "common/memory.h"
#include "tests/bench/median.h"

static char buffer[1 << 20];

static void serve(int fd, const struct sockaddr_un *address, size_t size)
{
	char request[256];
	int client;

	if (size > sizeof(buffer) ||
	    bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 || listen(fd, 1) < 0 ||
	    puts("listening") < 0 || fflush(stdout) != 0 ||
	    (client = accept(fd, nullptr, nullptr)) < 0)
		err(1, "cannot serve");
	buffer[size - 1] = '\n';
	while (read(client, request, sizeof(request)) > 0 && write(client, buffer, size) > 0)
		;
}

static void ask(int fd, const struct sockaddr_un *address, size_t count)
{
	static const char request[] = "{\"method\":\"stat\",\"by\":\"node\"}\n";
	AUTO_FREE double *times = xcalloc(count, sizeof(*times));
	size_t size = 0;

	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
		err(1, "%s", address->sun_path);
	for (size_t i = 0; i < count; i++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);
		ssize_t got = write(fd, request, sizeof(request) - 1);

		for (size = 0; size == 0 || buffer[size - 1] != '\n'; size += (size_t)got)
			if (got <= 0 || (got = read(fd, buffer + size, sizeof(buffer) - size)) <= 0)
				errx(1, "the server has gone");
		times[i] = (double)(clock_ns(CLOCK_MONOTONIC) - start);
	}
	printf("%.0f %zu\n", median(times, count), size);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t number = argc == 4 ? strtoul(argv[3], nullptr, 10) : 0;
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (fd < 0)
		err(1, "socket");
	if (number == 0)
		errx(2, "usage: round-trip serve PATH SIZE | ask PATH COUNT");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[2]);
	(strcmp(argv[1], "serve") == 0 ? serve : ask)(fd, &address, number);
	return 0;
}
