#!/usr/bin/env bash
# Usage: tools/python/build_wheel.sh [FOLDER]
# Writes a wheel that holds its shared libraries into FOLDER, or dist/. It is for the Python that
# $PYTHON names, or python3.
set -euo pipefail
output=$(realpath --canonicalize-missing "${1:-dist}")
cd "$(dirname "$(realpath "$0")")/../.."

tools/setup.sh python3-dev python3-venv
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/venv"
PATH=$work/venv/bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
pip install --quiet auditwheel patchelf wheel

# The same compiler commands as in tools/build.sh, so that the two share one cache.
CC=clang-22 CXX=clang++-22 LDFLAGS=-fuse-ld=lld CCACHE_BASEDIR=$PWD \
  CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  pip wheel --quiet --no-deps --wheel-dir "$work/plain" .

# The Debian packages whose libraries may be bundled. Each library is under a permissive
# licence. Their notices go into the wheel.
allowed=(libabsl20220623 libbsd0 libedit2 libffi8 libicu72 libllvm22 liblzma5 libmd0 libmlir-22
  libprotobuf32 libtinfo6 libxml2 libz3-4 libzstd1)
# Those whose archives or headers are compiled in. oneDNN's are, where it is installed.
compiled_in=(liblld-22-dev libmlir-22-dev llvm-22-dev)
[[ ! -d /usr/share/doc/libdnnl-dev ]] || compiled_in+=(libdnnl-dev)
wheel unpack --dest "$work/tree" "$work"/plain/*.whl >/dev/null
for package in "${allowed[@]}" "${compiled_in[@]}"; do
  install -D --mode=644 "/usr/share/doc/$package/copyright" \
    "$(echo "$work"/tree/*/*.dist-info)/licenses/bundled/$package"
done
wheel pack --dest-dir "$work/plain" "$work"/tree/* >/dev/null

auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl
bundled=$(python -m zipfile --list "$work"/repaired/*.whl |
  sed -nE 's|^kiln\.libs/(\S+)-[0-9a-f]{8}(\S+) .*|\1\2|p')
if grep -vxFf <(dpkg --listfiles "${allowed[@]}" | sed 's|.*/||') <<<"$bundled" >&2; then
  echo "error: check the licences of those libraries, and list their packages in $0" >&2
  exit 1
fi
install -D --mode=644 --verbose --target-directory="$output" "$work"/repaired/*.whl
