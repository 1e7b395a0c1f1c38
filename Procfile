# Redis and the four roles, for `honcho start` or foreman, on the cluster that kubectl would use.
# Redis listens only on a socket that its user alone can open.
redis: mkdir -p .run && exec "$(python -m berth_workers.programs redis-server)" --port 0 --unixsocket .run/redis --unixsocketperm 600 --save ""
informer: exec berth informer --redis "unix://$PWD/.run/redis"
queue_owner: exec berth queue-owner --redis "unix://$PWD/.run/redis"
filter: exec berth filter --redis "unix://$PWD/.run/redis"
binder: exec berth binder --redis "unix://$PWD/.run/redis"
