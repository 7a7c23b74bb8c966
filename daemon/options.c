#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>

#include "common/log.h"
#include "common/protocol.h"

static const char help[] =
	"Usage: miniprofd [OPTION]...\n"
	"Count performance events on every CPU, and serve them by NUMA node.\n"
	"\n"
	"  -c, --config FILE     settings (" SYSCONFDIR "/miniprof/miniprofd.conf)\n"
	"      --socket PATH     where to listen (" PROTOCOL_SOCKET_PATH ")\n"
	"  -e, --events EVENTS   count these instead of the defaults; may be repeated\n"
	"      --interval TIME   length of a window (1s)\n"
	"      --slice TIME      length of a group's turn on the counters (10ms)\n"
	"      --rotate MODE     auto, or always: brace groups take turns even if all fit\n"
	"      --backend NAME    perf, or msr to program the registers directly\n"
	"      --http ADDR:PORT  serve /metrics and JSON; a bare port is on loopback (off)\n"
	"      --presets DIR     look here first for the preset of this CPU\n"
	"      --sysroot DIR     read sysfs and procfs below DIR\n"
	"      --plan            print which event gets which counter, and exit\n"
	"  -h, --help            print this help\n"
	"  -V, --version         print the version\n"
	"\n"
	"Options override the settings file. See miniprofd(8) and miniprofd.conf(5).\n";

enum { OPTION_SETTING = 256, OPTION_SYSROOT, OPTION_PLAN };

static const struct option long_options[] = {
	{ "config", required_argument, nullptr, 'c' },
	{ "events", required_argument, nullptr, 'e' },
	{ "socket", required_argument, nullptr, OPTION_SETTING },
	{ "interval", required_argument, nullptr, OPTION_SETTING },
	{ "slice", required_argument, nullptr, OPTION_SETTING },
	{ "rotate", required_argument, nullptr, OPTION_SETTING },
	{ "backend", required_argument, nullptr, OPTION_SETTING },
	{ "http", required_argument, nullptr, OPTION_SETTING },
	{ "presets", required_argument, nullptr, OPTION_SETTING },
	{ "sysroot", required_argument, nullptr, OPTION_SYSROOT },
	{ "plan", no_argument, nullptr, OPTION_PLAN },
	{ "help", no_argument, nullptr, 'h' },
	{ "version", no_argument, nullptr, 'V' },
	{},
};

[[noreturn]] static void exit_for_bad_usage(void)
{
	fputs("Try 'miniprofd --help'.\n", stderr);
	exit(EXIT_USAGE);
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct settings_override *overrides = xcalloc((size_t)argc, sizeof(*overrides));
	int option, index;

	*options = (struct options){ .source.overrides = overrides };
	while ((option = getopt_long(argc, argv, "c:e:hV", long_options, &index)) != -1) {
		switch (option) {
		case 'c':
			options->source.path = optarg;
			break;
		case 'e':
		case OPTION_SETTING:
			overrides[options->source.override_count++] = (struct settings_override){
				option == 'e' ? "count" : long_options[index].name, optarg
			};
			break;
		case OPTION_SYSROOT:
			options->sysroot = optarg;
			break;
		case OPTION_PLAN:
			options->plan_only = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("miniprofd " PACKAGE_VERSION);
			exit(EXIT_SUCCESS);
		default:
			exit_for_bad_usage();
		}
	}
	if (optind < argc) {
		log_error("unexpected argument '%s'", argv[optind]);
		exit_for_bad_usage();
	}
}

void options_clear(struct options *options)
{
	free((void *)options->source.overrides);
}
