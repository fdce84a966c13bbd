"""The running process: devices, hosts, threads, signals, memory and progress."""
