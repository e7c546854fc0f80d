"""AMD Instinct cards, through ROCm's `amdsmi`. As with NVML, a child process makes the calls."""
