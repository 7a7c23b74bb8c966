/* miniprofctl lend: runs a command while the daemon releases the hardware counters. */
#include <errno.h>

#include "client/miniprofctl/child.h"
#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/reply.h"
#include "common/log.h"

/* The lease lasts as long as the connection, so it ends even if this process is killed. */
static int run_command(const struct invocation *invocation, struct error *error)
{
	AUTO_CONNECTION(connection);
	json_auto_t *reply = nullptr;
	bool has_run;
	int r = connection_call_method(&connection, invocation->socket_path, "lend", &reply, error);

	if (r == 0 && !reply_get_flag(reply, "lent"))
		r = FAIL(error, -EPROTO, "miniprofd did not lend its counters");
	if (r < 0)
		return FAIL_IN(error, r, "'%s' was not run", invocation->child[0]);
	r = child_run_command(invocation->child, &has_run, error);
	if (has_run && connection_is_closed(&connection))
		log_warning("miniprofd stopped during the lease; "
			    "if it restarted, it reclaimed the counters early");
	return r;
}

const struct command lend_command = {
	.name = "lend",
	.needs_child = true,
	.summary = "free the hardware counters while COMMAND runs",
	.options = (const struct command_option[]){ {} },
	.run = run_command,
};
