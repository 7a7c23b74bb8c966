/* A module that ./instrumented loads and unloads. */
#include <miniprof.h>

MINIPROF_DEFINE_COUNTER(calls, "plugin calls");
MINIPROF_DEFINE_PLAIN(plain_calls, "plugin plain");

void plugin_work(void);

void plugin_work(void)
{
	MINIPROF_SCOPE();
	MINIPROF_ADD(calls, 1);
	plain_calls++;
}
