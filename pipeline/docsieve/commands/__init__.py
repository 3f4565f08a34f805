"""One module per command: its arguments and its printed result. Each imports its recipe only when it runs."""
