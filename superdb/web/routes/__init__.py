"""The HTTP API, in a module for each subject."""

from superdb.web.routes import audit, classes, collection, parse, photos, queue, results

ROUTERS = [each.router for each in (collection, classes, audit, queue, photos, results, parse)]
