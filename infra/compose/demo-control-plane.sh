# A control plane with no kubelets, holding the manifests in $2. Its kubeconfig is written to $1/config.
set -eu
kube=$1 manifests=$2
host=${DEMO_HOST:-kubernetes} port=${DEMO_PORT:-6443}
etcd=http://127.0.0.1:${DEMO_ETCD_PORT:-2379} peers=http://127.0.0.1:${DEMO_PEER_PORT:-2380}
address=$(python -c 'import socket, sys; print(socket.gethostbyname(sys.argv[1]))' "$host")

# The token and the certificate outlast a restart, so the roles need none.
[ -s "$kube/token" ] || python -c 'import secrets; print(secrets.token_hex(16), end="")' > "$kube/token"
token=$(cat "$kube/token")
echo "$token,demo,demo,system:masters" > "$kube/tokens.csv"
cat > "$kube/config" <<CONFIG
apiVersion: v1
kind: Config
current-context: demo
clusters: [{name: demo, cluster: {server: "https://$host:$port", certificate-authority: apiserver.crt}}]
users: [{name: demo, user: {token: "$token"}}]
contexts: [{name: demo, context: {cluster: demo, user: demo}}]
CONFIG

etcd --data-dir="$kube/etcd" --logger=zap --log-level=error \
    --listen-client-urls="$etcd" --advertise-client-urls="$etcd" \
    --listen-peer-urls="$peers" --initial-advertise-peer-urls="$peers" --initial-cluster="default=$peers" &

(
    export KUBECONFIG="$kube/config"
    until kubectl get namespace default > /dev/null 2>&1; do sleep 1; done
    until kubectl apply --validate=false -f "$manifests"; do sleep 1; done
) &

exec kube-apiserver --etcd-servers="$etcd" --cert-dir="$kube" \
    --bind-address="$address" --advertise-address="$address" --secure-port="$port" \
    --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 \
    --token-auth-file="$kube/tokens.csv" --authorization-mode=RBAC \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file="$kube/apiserver.key" --service-account-signing-key-file="$kube/apiserver.key" \
    --disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection
