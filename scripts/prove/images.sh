#!/usr/bin/env bash
# Build the serving and training images with no Docker engine and no registry, then run the compose file in them.
#
# Run it as root, with buildah, debootstrap, docker-compose, ip, python3 and redis-server on PATH. It takes about
# 10 GB under TMPDIR, which it frees. These variables are optional:
#   TORCH_INDEX_URL                           where the CPU build of torch comes from
#   PIP_INDEX_URL, PIP_FIND_LINKS, PIP_CERT   pip's own settings; they reach the builds, and stay out of the images
#   DEBIAN_MIRROR                             where debootstrap gets the base
#   BASE_ROOT                                 a folder that keeps the base from one run to the next
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
# The images' user must be able to reach its files.
chmod 755 "$work"

export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker CONTAINERS_STORAGE_CONF="$work/storage.conf"
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/storage"\nrunroot = "%s/run"\n' "$work" "$work" \
    >"$CONTAINERS_STORAGE_CONF"

make_base() {
    local root=${BASE_ROOT:-$work/base} container
    if [ ! -x "$root/usr/bin/pip" ]; then
        # It mounts /proc and /sys. In a namespace of its own, no mount can outlive it and meet the clean-up.
        unshare --mount debootstrap --variant=minbase --include=python3-pip,python3-venv bookworm "$root" \
            ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
        # What Debian's slim images leave out too.
        rm -rf "${root:?}"/var/{cache/apt,lib/apt/lists}/* "${root:?}"/usr/share/{doc,info,locale,man}/*
    fi
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$root" /
    buildah commit --quiet --rm "$container" localhost/base
}

flags=(--file docker/Dockerfile --pull-never --build-arg BASE_IMAGE=localhost/base)
flags+=(${TORCH_INDEX_URL:+--build-arg "TORCH_INDEX_URL=$TORCH_INDEX_URL"})

echo "[global]" >"$work/pip.conf"
flags+=(--volume "$work/pip.conf:/etc/pip.conf:ro")
pass_to_pip() {
    [ -z "$2" ] || echo "$1 = $2" >>"$work/pip.conf"
    [ ! -e "$2" ] || flags+=(--volume "$2:$2:ro")
}
pass_to_pip index-url "${PIP_INDEX_URL:-}"
pass_to_pip find-links "${PIP_FIND_LINKS:-}"
pass_to_pip cert "${PIP_CERT:-}"

make_base
for target in serve train; do
    buildah build "${flags[@]}" --target "$target" --tag "localhost/$target" .
done

# In a network namespace of its own, the stack has the compose file's very ports and nobody else can reach it.
unshare --net python3 -m scripts.prove.compose_in_buildah "$work"
