/* Plain counters and gauges: pages of the application's own. Call these under the store's lock. */
#pragma once

#include "client/libminiprof/table.h"

/* Puts the entry's page of the file in the place of the variable's own. */
bool miniprof_variable_share(const struct entry *entry);
/* Makes `variable` the one that the entry shows. It may have shown an earlier one. */
void miniprof_variable_attach(struct entry *entry, uint64_t *variable);
/* Its module is being unloaded. */
void miniprof_variable_detach(const uint64_t *variable);

/* Before a fork: by the time the child could read a variable, the parent may have changed it. */
void miniprof_variables_keep(void);
/* In the child: gives it copies of its own. Returns whether there are any. */
bool miniprof_variables_unshare(void);
