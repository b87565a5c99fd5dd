"""The HTTP API, in a module for each subject."""

from superdb.web.routes import audit, classes, collection, jobs, parse, photos, queue, results

_MODULES = collection, classes, audit, queue, photos, results, jobs, parse
ROUTERS = [each.router for each in _MODULES]
