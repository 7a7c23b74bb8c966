[metric ipc]
formula = instructions / cycles
meaning = Instructions retired per cycle that a hardware thread was not halted.
