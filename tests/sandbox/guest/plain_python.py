"""Imports each file that is named on the command line, and prints the results of their `f()` as JSON."""

import importlib.util
import json
import subprocess
import sys


def call_function(path):
    spec = importlib.util.spec_from_file_location("program", path)
    module = sys.modules["program"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f()


def run_in_plain_python(paths):
    process = subprocess.run([sys.executable, "-IB", __file__, *paths], stdout=subprocess.PIPE, check=True)
    return json.loads(process.stdout)


if __name__ == "__main__":
    print(json.dumps([call_function(path) for path in sys.argv[1:]]))
