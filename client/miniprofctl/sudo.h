#pragma once

/* Returns `argv` as a sudo command, which the caller frees. `socket_path` is the default. */
[[nodiscard]] char *sudo_format_command(char *const *argv, const char *socket_path);
