#include "daemon/daemon.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>

#include "collectors/counters/msr.h"
#include "collectors/pmu/event_vendor.h"
#include "common/log.h"
#include "daemon/loop.h"
#include "daemon/options.h"
#include "daemon/server/http.h"
#include "daemon/server/listener.h"

static int print_plan(struct configuration *configuration, const struct sysroot *root,
		      const struct backend *backend, struct error *error)
{
	AUTO(capacity_clear) struct capacity capacity = {};
	struct plan *plan;
	int r = plan_new(
		&plan,
		&(struct plan_request){ configuration, root, backend, .capacity = &capacity },
		error);

	if (r < 0)
		return r;
	struct reply *text = api_describe_plan(plan, true);
	if (fwrite(text->data, text->size, 1, stdout) != 1 || fflush(stdout) != 0)
		r = FAIL(error, -EIO, "cannot write the plan: %m");
	reply_unref(text);
	plan_unref(plan);
	return r;
}

static void log_start(const struct sampler_pool *pool)
{
	const struct schema *machine = pool->set.layout->entities[0].schema;
	AUTO_FREE char *cpus = idset_format(&pool->set.layout->sampled);
	/* Each cause is logged once. `status` has the whole list. */
	AUTO(diagnostics_clear) struct diagnostics causes = {};

	log_info("counting %zu events on CPUs %s, every %s", machine->column_count, cpus,
		 duration_format(pool->schedule.interval).text);
	ARRAY_FOREACH(item, machine->unavailable.items, machine->unavailable.count) {
		if (!diagnostics_find(&causes, item->text))
			log_info("not counting %s: %s", item->name, item->text);
		diagnostics_add(&causes, item->text, "");
	}
}

static int serve_clients(struct configuration *configuration, const struct settings_source *source,
			 const struct sysroot *root, const struct backend *backend,
			 struct error *error)
{
	const struct settings *settings = &configuration->settings;
	AUTO(listener_close) struct listener listener;
	AUTO_CLOSE int http_fd = -1;
	struct monitor *monitor;
	/* The socket comes first, so that a second daemon is refused before it takes a counter. */
	int r = listener_open(&listener, settings->socket_path, error)
			?: http_listen(&http_fd, &settings->http, error);

	if (r == 0 && settings->backend == BACKEND_MSR)
		r = msr_backend_start(&backend, backend, &msr_device, root, error);
	r = r ?: monitor_new(&monitor, configuration, source, root, backend, error);
	if (r == 0) {
		log_start(&monitor_get_state(monitor)->pool);
		r = loop_run(monitor, listener.fd, http_fd, error);
		monitor_free(monitor);
	}
	msr_backend_stop();
	return r;
}

static int run_daemon(const struct options *options, const struct backend *backend,
		      struct error *error)
{
	struct configuration *configuration = nullptr;
	struct sysroot root;
	int r = sysroot_open(&root, options->sysroot ?: "/", error);

	if (r < 0)
		return r;
	r = configuration_load(&configuration, &options->source, &root, error);
	bool uses_msr = r == 0 && configuration->settings.backend == BACKEND_MSR;
	if (uses_msr && options->sysroot && !options->plan_only)
		r = FAIL(error, -EDOM,
			 "the MSR back end would write this machine's registers by the "
			 "description in --sysroot; add --plan, or use --backend perf");
	/* With the MSR back end, probes would overwrite the registers of a running daemon. */
	if (r == 0 && options->plan_only)
		r = print_plan(configuration, &root,
			       uses_msr || options->sysroot ? nullptr : backend, error);
	else if (r == 0)
		r = serve_clients(configuration, &options->source, &root, backend, error);
	configuration_unref(configuration);
	vendor_event_unload_library();
	sysroot_close(&root);
	return r;
}

static void *xrealloc(void *memory, size_t size)
{
	return xresize(memory, size, size, 1);
}

int daemon_main(int argc, char **argv, const struct backend *backend)
{
	AUTO(options_clear) struct options options;
	struct error error;

	options_parse(&options, argc, argv);
	if (getenv("JOURNAL_STREAM") && getenv("NOTIFY_SOCKET"))
		log_to_journal();
	signal(SIGPIPE, SIG_IGN);
	/* Until the loop handles it. */
	signal(SIGHUP, SIG_IGN);
	/* Otherwise jansson would silently omit what it cannot allocate. */
	json_set_alloc_funcs(xmalloc, free);
	event_set_mem_functions(xmalloc, xrealloc, free);

	int r = run_daemon(&options, backend, &error);
	if (r == 0)
		return EXIT_SUCCESS;
	log_error("%s", error.message);
	return r == -EDOM ? EXIT_USAGE : EXIT_FAILURE;
}
