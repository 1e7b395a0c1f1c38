"""The Celery worker that turns batches into plans."""
