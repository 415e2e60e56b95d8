"""The practice site: static files that grade solutions in the browser, with the command line's judge and runner."""
