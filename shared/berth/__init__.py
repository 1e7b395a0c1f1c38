"""Berth's library: every scheduling decision, with no Redis, Celery or HTTP."""
