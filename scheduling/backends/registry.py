from django.utils.module_loading import import_string

from scheduling.backends.interface import Backend
from scheduling.models import Pool

# Imported on first use: the Kubernetes client alone takes seconds.
BACKENDS = {
    "simulated": "scheduling.backends.simulated.SimulatedBackend",
    "kubernetes": "scheduling.backends.kubernetes.backend.KubernetesBackend",
    "baremetal": "scheduling.backends.baremetal.backend.BareMetalBackend",
}


def backend_for(pool: Pool) -> Backend:
    return import_string(BACKENDS[pool.backend])(pool)
