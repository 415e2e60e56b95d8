"""The messages on a zygote's control socket. A request that forks carries the new socket as ancillary data."""

import struct

REQUEST = struct.Struct("ci")  # One of the kinds below, and a pid.
INTEGER = struct.Struct("i")  # A file descriptor, a wait status, or the pid of a confined child.

REPLACE_CHILD = b"R"  # Kill the child `pid` unless that is 0. Then fork a child if the request has a socket.
KILL_AND_REPORT = b"K"  # Kill the child `pid`, and reply with its wait status.
CLONE = b"C"  # Fork another zygote, which is scheduled like the process `pid`.
TUNE = b"T"  # See fork_tuning.py.

DEFERRED_IMPORT_EXIT_CODE = 113  # Of a child that needs a package which its zygote has not loaded.
