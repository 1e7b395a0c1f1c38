"""Redis streams and Celery, behind the few calls that the roles need."""
