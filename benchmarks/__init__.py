"""Speed and memory benchmarks, reported as ratios measured in one run. Linux only. Run `python dev.py bench --help`."""
