"""The stream on which plans and failures reach the owner."""

from berth_workers.bus.epochs import FENCE

# The owner trims what it has read. The cap matters only once it is gone, and then nobody will read them.
APPEND = FENCE + "redis.call('XADD', KEYS[2], 'MAXLEN', '~', 10000, '*', 'body', ARGV[1])"
