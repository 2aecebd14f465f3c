#!/usr/bin/env bash
# Apply each kustomization to a real API server that holds pods to the restricted standard. It has no nodes, so
# no pod runs. Run it as root, with etcd, ip, kube-apiserver, kubectl and openssl on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

# In a network namespace of its own, the usual ports are free and no real cluster can be reached.
[ "${1:-}" = --inside ] || exec unshare --net scripts/prove/kubernetes.sh --inside
ip link set lo up

work=$(mktemp -d)
trap '{ jobs -p | xargs -r kill -9; wait; } 2>/dev/null; rm -rf "$work"' EXIT
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >"$work/tokens"
openssl genrsa -out "$work/key" 2048

etcd --data-dir "$work/etcd" >"$work/log" 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$work" --token-auth-file "$work/tokens" \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
    --service-account-issuer proof --service-account-key-file "$work/key" \
    --service-account-signing-key-file "$work/key" >>"$work/log" 2>&1 &

k() {
    kubectl --kubeconfig /dev/null --cache-dir "$work/cache" --server https://127.0.0.1:6443 --token "$token" \
        --certificate-authority "$work/apiserver.crt" --warnings-as-errors "$@"
}
until k get --raw /readyz >/dev/null 2>&1; do
    [ "$SECONDS" -lt 300 ] || { tail "$work/log" && exit 1; }
    sleep 1
done
k version

for variant in base gpu gpu-training; do
    k create namespace "$variant"
    k label namespace "$variant" pod-security.kubernetes.io/warn=restricted
    k apply --namespace "$variant" --kustomize "deploy/kubernetes/$variant"
    k create job first-model --namespace "$variant" --from=cronjob/dht4rec-retrain
done

if k create deployment unrestricted --namespace base --image none 2>"$work/refusal" >/dev/null; then
    echo "FAILED: a pod with no security context passed too" >&2
    exit 1
fi
grep --quiet 'would violate PodSecurity' "$work/refusal"
echo "ok: all variants are accepted and restricted, and a pod with no security context is not"
