/* One line on standard error per message, safe to show whatever text it quotes. */
#pragma once

#include <syslog.h>

#include "common/memory.h"

/* Starts each line with its priority, as the journal reads it, instead of the program's name. */
void log_to_journal(void);
void log_line(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
