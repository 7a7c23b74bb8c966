/* miniprofctl reload: makes the daemon reload its settings. */
#include <stdio.h>

#include "client/miniprofctl/connection.h"

static void print_confirmation(json_t *, const struct invocation *)
{
	puts("The settings were reloaded.");
}

const struct command reload_command = {
	.name = "reload",
	.summary = "apply the daemon's settings again; a bad file changes nothing",
	.options = (const struct command_option[]){ COMMAND_OPTION_JSON, {} },
	.run = connection_run_query,
	.print_reply = print_confirmation,
};
