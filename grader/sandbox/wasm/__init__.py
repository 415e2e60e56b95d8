"""The portable back end: Python compiled to WebAssembly, confined by Deno."""
