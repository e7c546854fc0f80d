"""The agent's side of the child process that loads AMD SMI."""

from berth_agent.driver import Driver


class AmdSmi(Driver):
    vendor, library, child = "AMD", "AMD SMI", "berth_agent.amd.child"
    install = "Install amdgpu and amd-smi-lib from ROCm 6.4 or later, then check `amd-smi list`."
    lost_card = "Look for amdgpu's errors in `dmesg`."
