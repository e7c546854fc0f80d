import gc
import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = get_wsgi_application()
# A full collection walks the kept forecast, and would stall every few requests at the usual thresholds.
gc.freeze()
gc.set_threshold(50_000, 10, 20)
