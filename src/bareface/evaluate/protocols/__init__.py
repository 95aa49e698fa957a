"""One module a protocol. Each has `run(bench, dataset)`, which gives its section and the scores to export."""
