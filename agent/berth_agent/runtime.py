"""The parts of a host that a replica is made from."""

from typing import NamedTuple, Self

from berth_agent.config import Config
from berth_agent.containers import Containers
from berth_agent.engine import Engine
from berth_agent.folders import Folders
from berth_agent.images import Images
from berth_agent.logs import Logs
from berth_agent.networks import Networks
from berth_agent.vendors import AnyDevices
from berth_agent.volumes import Volumes


class Runtime(NamedTuple):
    containers: Containers
    images: Images
    networks: Networks
    devices: AnyDevices
    volumes: Volumes
    logs: Logs
    folders: Folders

    @classmethod
    def of(cls, config: Config, owner: str, devices: AnyDevices, volumes: Volumes) -> Self:
        engine = Engine(config)
        containers, networks = Containers(config, engine, owner), Networks(config, engine, owner)
        logs, folders = Logs(config, engine), Folders(config, engine, owner, volumes)
        return cls(containers, Images(config, engine), networks, devices, volumes, logs, folders)
