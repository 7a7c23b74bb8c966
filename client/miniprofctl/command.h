/* The interface of a subcommand. To add one, create a file in commands/ and list it in main.c. */
#pragma once

#include <jansson.h>

#include "common/error.h"

enum format : unsigned char { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV };

/* The ids of long-only options. A command's own ids start at OPTION_OWN. */
enum { OPTION_SOCKET = 256, OPTION_JSON, OPTION_CSV, OPTION_OWN };

struct command_option {
	const char *name;
	/* The short option's letter, or an OPTION_ id. */
	int id;
	/* The value's placeholder in --help, or nullptr if the option takes no value. */
	const char *value;
	const char *help;
};

#define COMMAND_OPTION_JSON { "json", OPTION_JSON, nullptr, "print the daemon's reply as it is" }

struct invocation {
	const struct command *command;
	const char *socket_path;
	enum format format;
	/* nullptr if none was given. */
	const char *operand;
	/* The nullptr-terminated argv of the user's command, or nullptr if there is none. */
	char *const *child;
};

struct command {
	const char *name;
	/* The optional operand's placeholder in --help, or nullptr if there is none. */
	const char *operand;
	/* Whether a command to run must follow the options, or may follow them after "--". */
	bool needs_child, allows_child;
	const char *summary;
	/* Terminated by an entry whose name is nullptr. */
	const struct command_option *options;
	/* Both may be nullptr. A failure of either is a usage error. */
	int (*parse_option)(int id, const char *value, struct error *error);
	int (*check_options)(const struct invocation *invocation, struct error *error);
	/* Returns the exit status, or a negative errno. */
	int (*run)(const struct invocation *invocation, struct error *error);
	/* Only for connection_run_query(). `add_request_fields` may be nullptr. */
	void (*add_request_fields)(json_t *request);
	void (*print_reply)(json_t *reply, const struct invocation *invocation);
};

extern const struct command stat_command, status_command, list_command, plan_command, lend_command,
	doctor_command, apps_command, top_command, procs_command, reload_command, metrics_command;
