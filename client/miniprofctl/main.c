/* miniprofctl: reads the command line and runs a subcommand. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/command.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/sudo.h"
#include "common/log.h"
#include "common/protocol.h"
#include "common/text.h"

static const struct command *const commands[] = {
	&stat_command,   &top_command,     &procs_command,  &status_command,
	&apps_command,   &metrics_command, &list_command,   &plan_command,
	&reload_command, &lend_command,    &doctor_command,
};

static const struct command_option common_options[] = {
	{ "socket", OPTION_SOCKET, "PATH",
	  "the daemon's socket (default: $" PROTOCOL_SOCKET_VARIABLE ", or " PROTOCOL_SOCKET_PATH
	  ")" },
	{ "help", 'h', nullptr, "show this help" },
	{ "version", 'V', nullptr, "show the version" },
	{},
};

static bool help_requested, version_requested;

static void print_options(const struct command_option *option)
{
	for (; option->name; option++) {
		char letter[] = { '-', (char)option->id, ',', '\0' };
		AUTO_FREE char *label =
			xasprintf("%3s --%s %s", option->id < OPTION_SOCKET ? letter : "",
				  option->name, option->value ?: "");
		AUTO_FREE char *prefix = xasprintf("  %-23s  ", label);

		output_print_wrapped(prefix, "%s", option->help);
	}
}

static char *format_synopsis(const struct command *command)
{
	if (command->needs_child)
		return xasprintf("%s -- COMMAND...", command->name);
	if (!command->operand)
		return xstrdup(command->name);
	return xasprintf("%s [%s]", command->name, command->operand);
}

/* Describes `only`, or all commands if it is nullptr. Bash completion parses this text. */
static void print_help(const struct command *only)
{
	AUTO_FREE char *usage = only ? format_synopsis(only) : xstrdup("COMMAND");

	if (only && only->allows_child)
		printf("Usage: miniprofctl %s [OPTION]... [-- COMMAND...]\n", usage);
	else if (only && only->needs_child)
		printf("Usage: miniprofctl [OPTION]... %s\n", usage);
	else
		printf("Usage: miniprofctl %s [OPTION]...\n", usage);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		AUTO_FREE char *synopsis = format_synopsis(commands[i]);

		if (only && only != commands[i])
			continue;
		printf("\n%s: %s\n", synopsis, commands[i]->summary);
		print_options(commands[i]->options);
	}
	puts("\nWith every command:");
	print_options(common_options);
}

/* Returns the long options for getopt_long(), and appends the short ones to `letters`. */
static struct option *build_getopt_tables(const struct command *command, char *letters, size_t size)
{
	const struct command_option *lists[] = { command ? command->options : nullptr,
						 common_options };
	struct option *names = nullptr;
	size_t count = 0;

	ARRAY_FOREACH(list, lists, ARRAY_SIZE(lists)) {
		for (auto option = *list; option && option->name; option++) {
			int has_arg = option->value ? required_argument : no_argument;
			size_t used = strlen(letters);

			*APPEND(names, count) =
				(struct option){ option->name, has_arg, nullptr, option->id };
			if (option->id < OPTION_SOCKET)
				snprintf(letters + used, size - used, "%c%s", option->id,
					 option->value ? ":" : "");
		}
	}
	*APPEND(names, count) = (struct option){};
	return names;
}

static int parse_option(struct invocation *invocation, int id, struct error *error)
{
	switch (id) {
	case 'h':
		help_requested = true;
		return 0;
	case 'V':
		version_requested = true;
		return 0;
	case OPTION_SOCKET:
		invocation->socket_path = optarg;
		return *optarg ? 0 : FAIL(error, -EINVAL, "--socket needs a path");
	case OPTION_JSON:
	case OPTION_CSV:
		enum format format = id == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV;

		if (invocation->format != FORMAT_TABLE && invocation->format != format)
			return FAIL(error, -EINVAL, "choose one of --json and --csv");
		invocation->format = format;
		return 0;
	default:
		/* For '?', getopt has already printed the error. */
		if (!invocation->command)
			return FAIL(error, -EINVAL, "a command's own options go after its name");
		if (id == '?')
			return FAIL(error, -EINVAL, "%s", "");
		return invocation->command->parse_option(id, optarg, error);
	}
}

/* Parsing stops at the subcommand's name, and again at the user's command. */
static int parse_options(struct invocation *invocation, int argc, char **argv, struct error *error)
{
	const struct command *command = invocation->command;
	bool stops_at_operand = !command || command->needs_child || command->allows_child;
	char letters[128] = { stops_at_operand ? '+' : '\0' };
	AUTO_FREE struct option *names = build_getopt_tables(command, letters, sizeof(letters));
	int id, r = 0;

	argv[0] = program_invocation_short_name;
	optind = 0;
	while (r == 0 && (id = getopt_long(argc, argv, letters, names, nullptr)) >= 0) {
		/* The value is missing, as when the shell drops an empty $VARIABLE. */
		if (optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0)
			return FAIL(error, -EINVAL, "%s needs a value before '%s'",
				    argv[optind - 2], optarg);
		r = parse_option(invocation, id, error);
	}
	return r;
}

static int find_command(const char *name, const struct command **command, struct error *error)
{
	struct suggestion suggestion = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(commands[i]->name, name) == 0) {
			*command = commands[i];
			return 0;
		}
		suggestion_offer(&suggestion, commands[i]->name);
	}
	if (suggestion.best[0])
		return FAIL(error, -EINVAL, "unknown command '%s'; did you mean '%s'?", name,
			    suggestion.best);
	return FAIL(error, -EINVAL, "unknown command '%s'", name);
}

static int parse_operands(struct invocation *invocation, char **arguments, struct error *error)
{
	const struct command *command = invocation->command;
	bool follows_dashes = strcmp(arguments[-1], "--") == 0;

	if (command->needs_child || (command->allows_child && follows_dashes)) {
		invocation->child = arguments;
		if (*arguments)
			return 0;
		return FAIL(error, -EINVAL,
			    "a command to run is needed, as in 'miniprofctl %s -- %s'",
			    command->name, command->needs_child ? "perf stat -a" : "sleep 5");
	}
	if (*arguments && command->operand)
		invocation->operand = *arguments++;
	if (!*arguments)
		return 0;
	const char *hint =
		"; put -- before a command to run, and quotes around a value with spaces";
	return FAIL(error, -EINVAL, "unexpected argument '%s'%s", *arguments,
		    command->allows_child ? hint : "");
}

static int parse_command_line(struct invocation *invocation, int argc, char **argv,
			      struct error *error)
{
	int r = parse_options(invocation, argc, argv, error);

	if (r < 0 || help_requested || version_requested)
		return r;
	if (optind == argc)
		return FAIL(error, -EINVAL, "a command is needed, such as 'miniprofctl stat'");
	argc -= optind;
	argv += optind;
	if (strcmp(argv[0], "help") == 0) {
		help_requested = true;
		return argv[1] ? find_command(argv[1], &invocation->command, error) : 0;
	}
	r = find_command(argv[0], &invocation->command, error)
		    ?: parse_options(invocation, argc, argv, error);
	if (r < 0 || help_requested || version_requested)
		return r;
	r = parse_operands(invocation, argv + optind, error);
	if (r < 0 || !invocation->command->check_options)
		return r;
	return invocation->command->check_options(invocation, error);
}

/* setlocale() is not called, so that number formats do not depend on the locale. */
int main(int argc, char **argv)
{
	const char *variable = getenv(PROTOCOL_SOCKET_VARIABLE);
	const char *socket_path = variable && *variable ? variable : PROTOCOL_SOCKET_PATH;
	struct invocation invocation = { .socket_path = socket_path };
	/* Before parsing, which changes argv. */
	AUTO_FREE char *sudo_command = sudo_format_command(argv, invocation.socket_path);
	struct error error;
	int r = 0;

	if (parse_command_line(&invocation, argc, argv, &error) < 0) {
		if (error.message[0])
			log_error("%s", error.message);
		fprintf(stderr, "Try 'miniprofctl %s%s--help'.\n",
			invocation.command ? invocation.command->name : "",
			invocation.command ? " " : "");
		return EXIT_USAGE;
	}
	if (help_requested)
		print_help(invocation.command);
	else if (version_requested)
		puts("miniprofctl " PACKAGE_VERSION);
	else
		r = invocation.command->run(&invocation, &error);
	if (r < 0 || output_flush(&error) < 0) {
		log_error("%s", error.message);
		if (r == -EPERM)
			log_error("try: %s", sudo_command);
		return EXIT_FAILURE;
	}
	return r;
}
