/* cc example.c $(pkg-config --cflags --libs miniprof) */
#include <miniprof.h>
#include <stdlib.h>

MINIPROF_DEFINE_COUNTER(requests, "requests");

static long serve(const char *request)
{
	MINIPROF_SCOPE("serve");
	long number;

	MINIPROF_ADD(requests, 1);
	MINIPROF_MEASURE_WITH("parse", MINIPROF_SHARE_OF("serve"),
			      number = strtol(request, NULL, 10));
	return number;
}

int main(void)
{
	long sum = 0;

	for (int i = 0; i < 1000; i++)
		sum += serve("42");
	printf("sum: %ld\n", sum);
	return miniprof_print(stdout) < 0;
}
