#include "daemon/plan/configuration.h"

#include <errno.h>
#include <string.h>

static struct preset_key get_preset_key(const struct cpu_model *model)
{
	switch (model->vendor) {
	case CPU_VENDOR_INTEL:
		return (struct preset_key){ "intel", model->family, model->model };
	case CPU_VENDOR_AMD:
		return (struct preset_key){ "amd", model->family, model->model };
	case CPU_VENDOR_ARM:
		return (struct preset_key){ "arm", model->implementer, model->part };
	default:
		return (struct preset_key){ "unknown", 0, 0 };
	}
}

int configuration_load(struct configuration **loaded, const struct settings_source *source,
		       const struct sysroot *root, struct error *error)
{
	struct configuration *configuration = NEW(struct configuration, .references = 1);
	int r = settings_load(&configuration->settings, source, error);

	cpu_model_read(&configuration->model, root);
	struct preset_key key = get_preset_key(&configuration->model);
	if (r == 0)
		r = preset_load(&configuration->preset, &key, configuration->settings.presets,
				error);
	if (r < 0)
		configuration_unref(configuration);
	else
		*loaded = configuration;
	return r;
}

int configuration_check_reload(const struct configuration *old, const struct configuration *new,
			       struct error *error)
{
	const struct settings *a = &old->settings, *b = &new->settings;
	const char *key = strcmp(a->socket_path, b->socket_path) != 0 ? "socket"
			  : a->backend != b->backend                  ? "backend"
			  : strcmp(a->http.text, b->http.text) != 0   ? "http"
								      : nullptr;

	return key ? FAIL(error, -EINVAL, "a new '%s' needs a restart of the daemon", key) : 0;
}

void configuration_unref(struct configuration *configuration)
{
	if (!UNREF(configuration))
		return;
	settings_clear(&configuration->settings);
	cpu_model_clear(&configuration->model);
	preset_clear(&configuration->preset);
	free(configuration);
}
