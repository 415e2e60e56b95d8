#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"
prefix="$(dirname "$PWD")/python"

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates libseccomp2 python3-pip

# Ubuntu 22.04 has Python 3.10, and Gradescope's harness needs it to remain python3. So Python 3.15 gets its own prefix.
# It comes from conda-forge through py-rattler, conda's installer library, whose API can change in a minor version.
bootstrap=$(mktemp -d)
trap 'rm -rf "$bootstrap"' EXIT
pip_install=(-I -m pip install --no-cache-dir --disable-pip-version-check)
python3 "${pip_install[@]}" --target "$bootstrap" "py-rattler~=0.30.2"
XDG_CACHE_HOME="$bootstrap/cache" PYTHONPATH="$bootstrap" python3 - "$prefix" << 'PYTHON'
import asyncio
import os
import sys

import rattler


async def install_python(prefix):
    specs = ["python 3.15.* *_cp315", "pip"]  # The build string excludes the free-threaded build.
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install_python(sys.argv[1]))
os._exit(0)  # Skips finalization, during which rattler's threads can abort Python: PyO3/pyo3-async-runtimes#40.
PYTHON

python="$prefix/bin/python"
"$python" "${pip_install[@]}" -r requirements.txt

packages=$("$python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -R grader "$packages"
"$python" -I -m compileall -q "$packages/grader"
# The installed bytecode is stale, and the sandbox cannot replace it: each import would use a solution's CPU time.
"$python" -I -m compileall -q -x /site-packages/ "$(dirname "$packages")"

# A broken installation should fail the build, not the first learner.
"$python" -I -m grader list --problems problems
