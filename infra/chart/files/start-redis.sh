# Starts Redis as a cache that needs the password in REDISCLI_AUTH, which redis-cli reads too.
# Only the password's hash reaches Redis, and by standard input: it is in no process's arguments.
set -eu
: "${REDISCLI_AUTH:?Redis needs a password}"
hash=$(printf %s "$REDISCLI_AUTH" | sha256sum | cut -d ' ' -f 1)
exec redis-server - "$@" <<CONFIG
user default on #$hash ~* &* +@all
save ""
appendonly no
maxmemory-policy noeviction
CONFIG
