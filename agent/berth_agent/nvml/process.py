"""The agent's side of the child process that loads NVML."""

from berth_agent.driver import Driver


class Nvml(Driver):
    vendor, library, child = "NVIDIA", "NVML", "berth_agent.nvml.child"
    install = "Install NVIDIA's driver, then check `nvidia-smi`."
    lost_card = "Look for an XID in `dmesg`."
