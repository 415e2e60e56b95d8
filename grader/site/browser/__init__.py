"""The Python code that runs in the site's web worker, under Pyodide. `worker.handle_request` is the entry point."""
