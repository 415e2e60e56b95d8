"""Lets the test process and the solution's process use each other's objects. Each has one `Endpoint`.

An object crosses in one of three ways:

- An immutable value is copied (immutable_types.py).
- A mutable value is copied and then *shared*: while both processes refer to it, each message carries its changes
  (mutable_types.py, shared_values.py).
- Anything else stays with its owner. The peer gets a *handle*, and wraps that in a proxy (proxies.py).

Only one process runs at a time. The test process trusts nothing that it receives (policy.py).
"""
