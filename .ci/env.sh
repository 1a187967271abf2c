# Sourced at the repository's root: installs the checking tools and puts them on the PATH.
tools/setup.sh clang-format-22 clang-tidy-22 git python3-venv

cache=${XDG_CACHE_HOME:-$HOME/.cache}/kiln
venv=$cache/venv-$(cat .ci/requirements.txt .ci/env.sh | sha256sum | cut -c1-16)
if [[ ! -f $venv/complete ]]; then
  echo "Installing .ci/requirements.txt into $venv"
  # The server's test uses tritonclient, which asks for an older ml_dtypes than the checker needs.
  /usr/bin/python3 -m venv --clear "$venv" &&
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt &&
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps tritonclient==2.75.0 &&
    touch "$venv/complete"
fi
PATH=$venv/bin:$PATH
